#pragma once

#include <string>

#include "bisect/bisection.h"
#include "bisect/workbench.h"

namespace jaxstack {

// Judges points, and keeps each result on disk before it goes on.
class Trials {
 public:
  // `wheels` are built besides the default ones. The two ends name every source.
  Trials(const Runner& runner, const Workspace& workspace, const BisectRequest& request,
         BisectedCheckouts& checkouts, const Strings& wheels, const Point& good, const Point& bad);

  const std::vector<Step>& steps() const { return steps_; }

  // From now on, a step that fails in another way is skipped.
  void look_for(const Failure& failure) { wanted_ = failure; }
  // The step that judged it, now or before. A source that the point leaves out is at its pin.
  Step judge(const Point& partial, const std::string& progress, const Strings& held = {});
  // A step that tests it again, until the verdict changes or the request's rounds are over.
  Step confirm(const Step& earlier);
  // The next run begins again.
  void finish();

 private:
  void save(bool is_finished) const;
  Step start_step(const Point& point, const Strings& held, const File& log);
  void test(const File& log, Step& step) const;
  Judgement run_once(const File& log, Failure& failure) const;
  void report(const Step& step) const;

  const Runner& runner_;
  const BisectRequest& request_;
  BisectedCheckouts& checkouts_;
  Workbench workbench_;
  fs::path folder_;
  Json asked_;
  std::vector<Step> steps_;
  std::optional<Failure> wanted_;
};

// "jax:1a2b3c4d5e6f,xla:...".
std::string describe_point(const Point& point);

}  // namespace jaxstack
