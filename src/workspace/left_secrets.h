#pragma once

#include "workspace/workspace.h"

namespace jaxstack {

// Clears the workspace's state of the secrets that a killed command or an earlier release has left
// there, and makes its private folder. The caller holds the workspace's lock.
void remove_left_secrets(const Workspace& workspace);

// The same for a command that takes no lock. It does nothing while another has that, and never
// fails.
void remove_left_secrets_if_idle(const Workspace& workspace);

}  // namespace jaxstack
