#pragma once

#include "triage/compare.h"
#include "triage/document.h"
#include "triage/triage.h"

namespace jaxstack {

// Who a report is for. Others get neither the program's messages nor its larger constants, which
// may hold its data, nor the user's folders. A terminal gets only the start of a long text.
enum class Audience : std::uint8_t { terminal, owner, others };

Document comparison_report(const BuildComparison& comparison, const Strings& argv,
                           Audience audience);

Document triage_report(const Triage& triage, Audience audience);
// One answer of it, as it comes.
Document triage_answer(const Triage& triage, Triage::Answer answer);

// The text with `...` for each constant that is more than one number.
std::string without_constants(const std::string& text);

// Writes report.html for the owner, and report.md for that audience.
void write_reports(const fs::path& folder, const std::string& title,
                   const std::function<Document(Audience)>& report, Audience of_markdown);

}  // namespace jaxstack
