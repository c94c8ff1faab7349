#pragma once

#include "cli/command.h"
#include "triage/reports.h"

namespace jaxstack {

// What `compare` and `triage` share.

Options trial_options(const std::string& command);
// A release, a saved build, a Python or the workspace, perhaps with XLA flags after it.
Subject read_subject(const Invocation& call, const std::string& text);
TrialSettings read_trial_settings(const Invocation& call, const std::string& command);
// Changes with the command line, the variables that JAX reads, and the files that the line names.
std::string key_of_trials(const Invocation& call, const std::vector<Subject>& subjects);
// For a dry run: says what would be run against them. Returns whether that is all.
bool skips_trials(const Invocation& call, const TrialSettings& settings,
                  const std::vector<Subject>& subjects);

Json outcome_json(const Trial& trial);
Json modules_json(const std::vector<ModuleComparison>& modules);
// Writes the three reports, and prints the JSON or where they are.
void finish_reports(const Invocation& call, const TrialRunner& trials, const std::string& title,
                    Json result, const std::function<Document(Audience)>& report);

}  // namespace jaxstack
