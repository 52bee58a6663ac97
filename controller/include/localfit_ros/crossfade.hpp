// Bumpless transfer: torque passes gradually to a new source, and never steps.
#pragma once

#include <algorithm>
#include <cmath>

namespace localfit_ros {

class Crossfade {
 public:
  // A crossfade to or from zero takes `longest` seconds. A smaller change takes proportionally
  // less, so that a brief interruption leaves no outdated torque behind.
  void begin(double start, double target, double longest) {
    const double gap = std::abs(target - start), size = std::max(std::abs(start), std::abs(target));
    start_ = start;
    duration_ = remaining_ = gap > 0 ? longest * std::min(gap / size, 1.0) : 0.0;
  }

  // The torque to give, `elapsed` seconds later. The target may move meanwhile.
  double advance(double target, double elapsed) {
    remaining_ = std::max(remaining_ - elapsed, 0.0);
    const double share = is_under_way() ? remaining_ / duration_ : 0.0;
    return share * start_ + (1 - share) * target;
  }

  bool is_under_way() const { return remaining_ > 0; }

 private:
  double start_ = 0.0, duration_ = 0.0, remaining_ = 0.0;
};

}  // namespace localfit_ros
