#pragma once

#include "fork/send.h"

namespace jaxstack {

// The page that opens an upstream pull request, with the title and body of the fork's filled in.
std::string compare_link(const RepositoryName& upstream, const std::string& base,
                         const RepositoryName& fork, const std::string& branch, const Json& pull,
                         const std::string& title_prefix);

// Writes the result into jaxstack's one comment on that pull request.
void leave_comment(const GitHub& github, int number, const SendResult& result);

}  // namespace jaxstack
