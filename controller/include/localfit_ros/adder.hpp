// Adds the latest correction to a controller's own effort. There is no ROS here.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "localfit_ros/mailbox.hpp"

namespace localfit_ros {

inline constexpr double kNothing = std::numeric_limits<double>::quiet_NaN();

struct AdderSettings {
  std::vector<std::string> joints;
  std::vector<double> max_torque;  // For each joint: the most that is added,
  std::vector<double> max_rate;    // and its largest change per second.
  std::string unit = "N m";
  double max_valid_for = 0.25;  // Seconds. No correction lasts longer, whatever it asks for.
  double fade_time = 0.1;       // Seconds from any correction to zero, once it has expired.
};

// One thread calls `receive`. The control loop calls the rest, which neither allocate nor wait.
// Times are seconds on one steady clock.
class Adder {
 public:
  explicit Adder(const AdderSettings& settings)
      : settings_(checked(settings)),
        mailbox_({std::vector<double>(settings.joints.size())}),
        joints_(settings.joints.size()),
        command_(settings.joints.size(), kNothing) {}

  // Returns what is wrong with a correction, if anything. A bad one ends the last good one too.
  // A joint that it leaves out gets zero.
  std::string receive(const std::vector<std::string>& names, const std::vector<double>& effort,
                      const std::string& unit, double valid_for, double now) {
    Correction& correction = mailbox_.draft();
    const std::string fault = unit == settings_.unit
                                  ? match_by_name(names, effort, correction.effort)
                                  : "its unit is '" + unit + "', not '" + settings_.unit + "'";
    correction.expiry =
        fault.empty() ? now + std::min(valid_for, settings_.max_valid_for) : kExpired;
    mailbox_.post();
    return fault;
  }

  // The effort to send to each joint. It is NaN until the controller has given one, because the
  // bare correction cannot hold an arm.
  const std::vector<double>& update(const std::vector<double>& upstream, double now,
                                    double period) {
    const Correction& correction = mailbox_.latest();
    // A late cycle must not earn a larger step.
    const double elapsed = period > 0 ? std::min(period, kLongestPeriod) : 0.0;
    for (std::size_t i = 0; i < joints_.size(); ++i) {
      Joint& joint = joints_[i];
      const bool commanded = std::isfinite(upstream[i]);
      if (commanded) {
        joint.upstream = upstream[i];
      }
      if (commanded && now < correction.expiry) {
        const double most = settings_.max_torque[i];
        const double wanted = std::clamp(correction.effort[i], -most, most);
        joint.added = towards(joint.added, wanted, settings_.max_rate[i] * elapsed);
        joint.fade_rate = std::abs(joint.added) / settings_.fade_time;
      } else {
        joint.added = towards(joint.added, 0.0, joint.fade_rate * elapsed);
      }
      command_[i] = joint.upstream + joint.added;
    }
    return command_;
  }

  // Forget the controller's effort, and start again from adding nothing.
  void reset() { std::fill(joints_.begin(), joints_.end(), Joint{}); }

 private:
  static constexpr double kExpired = -std::numeric_limits<double>::infinity();
  static constexpr double kLongestPeriod = 0.05;

  struct Correction {
    std::vector<double> effort;  // In the order of our joints.
    double expiry = kExpired;
  };

  struct Joint {
    double upstream = kNothing;  // The controller's last usable effort.
    double added = 0.0;
    double fade_rate = 0.0;
  };

  static double towards(double value, double goal, double most) {
    return std::clamp(goal, value - most, value + most);
  }

  static const AdderSettings& checked(const AdderSettings& settings) {
    const auto require = [](bool met, const char* rule) {
      if (!met) {
        throw std::invalid_argument(rule);
      }
    };
    const std::size_t count = settings.joints.size();
    const auto each_is_at_least = [count](const std::vector<double>& values, double least) {
      const auto usable = [least](double value) { return std::isfinite(value) && value >= least; };
      return values.size() == count && std::all_of(values.begin(), values.end(), usable);
    };
    const std::set<std::string> distinct(settings.joints.begin(), settings.joints.end());
    require(count > 0 && distinct.size() == count, "joints must name one or more, each once");
    require(each_is_at_least(settings.max_torque, 0),
            "max_torque needs a number for each joint, of at least 0");
    require(each_is_at_least(settings.max_rate, 0.001),
            "max_rate needs a number for each joint, of at least 0.001");
    require(settings.max_valid_for > 0 && settings.max_valid_for <= 60,
            "max_valid_for must be above 0, and at most 60");
    require(settings.fade_time >= 0.001 && settings.fade_time <= 5,
            "fade_time must be from 0.001 to 5");
    return settings;
  }

  std::string match_by_name(const std::vector<std::string>& names,
                            const std::vector<double>& effort, std::vector<double>& ours) const {
    if (names.size() != effort.size()) {
      return "it has " + std::to_string(effort.size()) + " efforts for " +
             std::to_string(names.size()) + " names";
    }
    bool concerns_us = false;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const std::string& joint = settings_.joints[i];
      const auto found = std::find(names.begin(), names.end(), joint);
      concerns_us |= found != names.end();
      ours[i] = found == names.end() ? 0.0 : effort[std::distance(names.begin(), found)];
      if (std::count(found, names.end(), joint) > 1) {
        return "it names '" + joint + "' twice";
      }
      if (!std::isfinite(ours[i])) {
        return "the effort of '" + joint + "' is not finite";
      }
    }
    return concerns_us ? "" : "it has none of this controller's joints";
  }

  const AdderSettings settings_;
  Mailbox<Correction> mailbox_;
  std::vector<Joint> joints_;
  std::vector<double> command_;
};

}  // namespace localfit_ros
