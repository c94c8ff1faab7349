#pragma once

#include <string>

#include "testing/test_run.h"
#include "workspace/workspace.h"

namespace jaxstack {

// Points the request at one of the recipe's suites: the one named, else the first that is there.
void choose_suite(const Workspace& workspace, const std::string& name, TestRequest& request);

// Adds the recipe's lists of tests to skip, and of those that need every GPU.
void add_recipe_lists(const Workspace& workspace, bool skips, bool multi_gpu, Selection& selection);

// For the report: what is installed, and what it was built from.
Json describe_receipts(const Runner& runner, const Workspace& workspace);

}  // namespace jaxstack
