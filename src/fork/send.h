#pragma once

#include <string>

#include "fork/fork.h"
#include "fork/replay.h"

namespace jaxstack {

// The branch or the pull request to send upstream.
struct SendRequest {
  std::string branch;
  int pull_request = 0;
  std::string title_prefix = "[ROCm]";
  std::string from = {};  // The last commit that is not the branch's own, if the user says.
};

// The branch that was made for upstream.
struct SendResult {
  std::string branch;
  Replay replay;
  std::string link;                        // Opens the upstream pull request.
  std::vector<LoggedCommit> commits = {};  // What the branch has beyond the mirror, oldest first.
  bool needs_from = false;                 // Whether the problem is where the change starts.
};

// Replays a branch or a pull request on the mirror as BRANCH-upstream, and says so on the pull
// request.
SendResult send_upstream(const Fork& fork, const SendRequest& request);

// The page that opens an upstream pull request, with the title and body of the fork's filled in.
std::string compare_link(const RepositoryName& upstream, const std::string& base,
                         const RepositoryName& fork, const std::string& branch, const Json& pull,
                         const std::string& title_prefix);

// The pull request of the GitHub Actions event; 0 if the event is about another label.
int pull_request_of_event(const std::string& path, const std::string& label);

}  // namespace jaxstack
