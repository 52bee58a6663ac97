// Adds the latest correction to a controller's own effort. There is no ROS here.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "localfit_ros/crossfade.hpp"
#include "localfit_ros/mailbox.hpp"

namespace localfit_ros {

inline constexpr double kNothing = std::numeric_limits<double>::quiet_NaN();

struct AdderSettings {
  std::vector<std::string> joints;
  std::vector<double> max_torque;  // For each joint: the most that is added,
  std::vector<double> max_rate;    // and its largest change per second.
  std::string unit = "N m";
  double max_valid_for = 0.25;  // Seconds. No correction lasts longer, whatever it asks for.
  double fade_time = 1.0;       // Seconds in which holding torque comes or goes.
};

// A correction has two parts. Holding torque carries weight, so it fades in and out slowly. The
// rest, such as friction, is wrong as soon as it is out of date, so it goes quickly.
//
// One thread calls `receive`. The control loop calls the rest, which neither allocate nor wait.
// Times are seconds on one steady clock.
class Adder {
 public:
  explicit Adder(const AdderSettings& settings)
      : settings_(checked(settings)),
        mailbox_({std::vector<Torque>(settings.joints.size())}),
        joints_(settings.joints.size()),
        command_(settings.joints.size(), kNothing) {}

  // Returns what is wrong with a correction, if anything. A bad one ends the last good one too.
  // A joint that it leaves out gets zero. `holding` is the part of `effort` that carries weight,
  // or is empty. Only one `sender` is followed at a time, for as long as its corrections last.
  std::string receive(const std::vector<std::string>& names, const std::vector<double>& effort,
                      const std::string& unit, double valid_for, double now,
                      const std::vector<double>& holding = {}, std::uint64_t sender = 0) {
    if (sender != sender_ && now < sender_expiry_) {
      return "another node is correcting these joints already";
    }
    Correction& correction = mailbox_.draft();
    const std::string fault = unit == settings_.unit
                                  ? match_by_name(names, effort, holding, correction.torques)
                                  : "its unit is '" + unit + "', not '" + settings_.unit + "'";
    correction.arrival = now;
    correction.sender = sender_ = sender;
    correction.expiry = sender_expiry_ =
        fault.empty() ? now + std::min(valid_for, settings_.max_valid_for) : kExpired;
    mailbox_.post();
    return fault;
  }

  // The effort to send to each joint. It is NaN until the controller has given one, because the
  // bare correction cannot hold an arm. `velocity` is that of the reference, if it is known.
  const std::vector<double>& update(const std::vector<double>& upstream, double now, double period,
                                    const std::vector<double>& velocity = {}) {
    const Correction& correction = mailbox_.latest();
    // A late cycle must not earn a larger step.
    const double elapsed = period > 0 ? std::min(period, kLongestPeriod) : 0.0;
    for (std::size_t i = 0; i < joints_.size(); ++i) {
      Joint& joint = joints_[i];
      const bool commanded = std::isfinite(upstream[i]);
      if (commanded) {
        joint.upstream = upstream[i];
      }
      const double speed = i < velocity.size() ? velocity[i] : 0.0;
      if (correction.arrival != last_arrival_) {
        joint.speed_at_arrival = speed;
      }
      // Friction from before a reversal would double the tracking error.
      const bool reversed =
          now > correction.arrival + kOverdue && speed * joint.speed_at_arrival < 0;
      if (commanded && now < correction.expiry) {
        follow(i, correction, reversed, elapsed);
      } else if (!std::isnan(joint.upstream)) {
        fade_out(joint, reversed, elapsed);
      }
      command_[i] = joint.upstream + joint.holding + joint.motion;
    }
    last_arrival_ = correction.arrival;
    return command_;
  }

  // The holding torque that one joint is being given, and whether that is fading in or out.
  double holding(std::size_t joint) const { return joints_[joint].holding; }
  bool is_fading(std::size_t joint) const { return joints_[joint].fade.is_under_way(); }

  // The rest of the correction that one joint is being given, such as friction.
  double motion(std::size_t joint) const { return joints_[joint].motion; }

  // Forget the controller's effort, and start again from adding nothing.
  void reset() { std::fill(joints_.begin(), joints_.end(), Joint{}); }

  // After `reset`: start one joint from the holding torque that another controller left it with.
  void start_from(std::size_t joint, double holding) {
    joints_[joint].holding = holding;
    joints_[joint].mode = Mode::kHandedOver;
  }

 private:
  static constexpr double kExpired = -std::numeric_limits<double>::infinity();
  static constexpr double kLongestPeriod = 0.05, kMotionFadeTime = 0.1, kOverdue = 0.01;

  struct Torque {
    double whole = 0.0, holding = 0.0;
  };

  struct Correction {
    std::vector<Torque> torques;  // In the order of our joints.
    double arrival = kExpired, expiry = kExpired;
    std::uint64_t sender = 0;
  };

  enum class Mode { kStarting, kHandedOver, kFollowing, kFadingOut };

  struct Joint {
    double upstream = kNothing;  // The controller's last usable effort.
    double holding = 0.0, motion = 0.0;
    double motion_fade_rate = 0.0, speed_at_arrival = 0.0;
    Crossfade fade;  // Of the holding torque.
    Mode mode = Mode::kStarting;
    std::uint64_t sender = 0;
  };

  void follow(std::size_t i, const Correction& correction, bool reversed, double elapsed) {
    Joint& joint = joints_[i];
    const double most = settings_.max_torque[i], step = settings_.max_rate[i] * elapsed;
    const double holding = std::clamp(correction.torques[i].holding, -most, most);
    const double motion = std::clamp(correction.torques[i].whole, -most, most) - holding;
    if (joint.mode != Mode::kFollowing || joint.sender != correction.sender) {
      // In a controller's first cycle nothing else carries the arm, so the torque is due at once.
      const double duration = joint.mode == Mode::kStarting ? 0.0 : settings_.fade_time;
      joint.fade.begin(joint.holding, holding, duration);
      joint.mode = Mode::kFollowing;
      joint.sender = correction.sender;
    }
    const double last = joint.holding + joint.motion;
    joint.holding = towards(joint.holding, joint.fade.advance(holding, elapsed), step);
    const double limit = std::max(most, std::abs(joint.holding));  // `start_from` may exceed it.
    const double wanted = std::clamp(joint.holding + (reversed ? 0.0 : motion), -limit, limit);
    joint.motion = towards(last, wanted, step) - joint.holding;
  }

  void fade_out(Joint& joint, bool reversed, double elapsed) const {
    if (joint.mode != Mode::kFadingOut) {
      joint.mode = Mode::kFadingOut;
      joint.fade.begin(joint.holding, 0.0, settings_.fade_time);
      joint.motion_fade_rate =
          std::abs(joint.motion) / std::min(settings_.fade_time, kMotionFadeTime);
    }
    joint.holding = joint.fade.advance(0.0, elapsed);
    joint.motion = reversed ? 0.0 : towards(joint.motion, 0.0, joint.motion_fade_rate * elapsed);
  }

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
                            const std::vector<double>& effort, const std::vector<double>& holding,
                            std::vector<Torque>& ours) const {
    const std::size_t held = holding.empty() ? names.size() : holding.size();
    for (const std::size_t count : {effort.size(), held}) {
      if (count != names.size()) {
        return "it has " + std::to_string(count) + " efforts for " + std::to_string(names.size()) +
               " names";
      }
    }
    bool concerns_us = false;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const std::string& joint = settings_.joints[i];
      const auto found = std::find(names.begin(), names.end(), joint);
      ours[i] = {};
      if (found != names.end()) {
        const auto place = std::distance(names.begin(), found);
        ours[i] = {effort[place], holding.empty() ? 0.0 : holding[place]};
        concerns_us = true;
      }
      if (std::count(found, names.end(), joint) > 1) {
        return "it names '" + joint + "' twice";
      }
      if (!std::isfinite(ours[i].whole) || !std::isfinite(ours[i].holding)) {
        return "the effort of '" + joint + "' is not finite";
      }
    }
    return concerns_us ? "" : "it has none of this controller's joints";
  }

  const AdderSettings settings_;
  Mailbox<Correction> mailbox_;
  std::uint64_t sender_ = 0;  // These two belong to the thread that calls `receive`.
  double sender_expiry_ = kExpired;
  double last_arrival_ = kExpired;
  std::vector<Joint> joints_;
  std::vector<double> command_;
};

}  // namespace localfit_ros
