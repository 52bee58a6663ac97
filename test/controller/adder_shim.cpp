// The adder's header behind a C interface, so that Python can put it in a closed loop.

#include <algorithm>

#include "localfit_ros/adder.hpp"

using localfit_ros::Adder;

static const std::vector<std::string> kJoints{"first", "second"};

static std::vector<double> pair(const double* values) { return {values[0], values[1]}; }

extern "C" {

Adder* make(const double* max_torque, const double* max_rate) {
  return new Adder({kJoints, pair(max_torque), pair(max_rate)});
}

void receive(Adder* adder, const double* effort, const double* holding, double valid_for,
             double now) {
  adder->receive(kJoints, pair(effort), "N m", valid_for, now, pair(holding));
}

void update(Adder* adder, double* effort, double now, double period, const double* velocity) {
  const auto& total = adder->update(pair(effort), now, period, pair(velocity));
  std::copy(total.begin(), total.end(), effort);
}

void destroy(Adder* adder) { delete adder; }
}
