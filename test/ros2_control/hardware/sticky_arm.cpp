// The arm of test/support/arms.py, with a heavier forearm, motor inertia and sticking friction.
// Its effort state is the command that it was given.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "hardware_interface/system_interface.hpp"
#include "pluginlib/class_list_macros.hpp"

using hardware_interface::return_type;
using Pair = std::array<double, 2>;

class StickyArm : public hardware_interface::SystemInterface {
 public:
  return_type read(const rclcpp::Time&, const rclcpp::Duration& period) override {
    // A brake holds it until the first command.
    const double seconds = commanded_ ? std::min(period.seconds(), kLongestCycle) : 0.0;
    const int steps = static_cast<int>(std::ceil(seconds / kStep));
    for (int step = 0; step < steps; ++step) {
      advance(seconds / steps);
    }
    for (int i = 0; i < 2; ++i) {
      set_state(name(i, "position"), position_[i]);
      set_state(name(i, "velocity"), velocity_[i]);
      set_state(name(i, "effort"), effort_[i]);
    }
    return return_type::OK;
  }

  // As many drivers do, it keeps the last command if it is given none.
  return_type write(const rclcpp::Time&, const rclcpp::Duration&) override {
    adds_gravity_ = info_.hardware_parameters.at("adds_gravity") == "true";
    for (int i = 0; i < 2; ++i) {
      if (const double command = get_command(name(i, "effort")); !std::isnan(command)) {
        effort_[i] = command;
        commanded_ = true;
      }
    }
    return return_type::OK;
  }

 private:
  static constexpr double kStep = 0.0002, kLongestCycle = 0.02;
  static constexpr double kUpper = 4, kLower = 3.2, kLength = 0.4, kCentre = 0.2;
  static constexpr double kInertia = 0.05, kMotor = 0.1, kGravity = 9.81;

  std::string name(int joint, const char* kind) const {
    return info_.joints[joint].name + "/" + kind;
  }

  static double dry_friction(double speed) {
    return 2 + 1.5 * std::exp(-std::pow(speed / 0.2, 2));
  }

  void advance(double dt) {
    const auto [q1, q2] = position_;
    const auto [v1, v2] = velocity_;
    const double lower = kInertia + kLower * kCentre * kCentre, both = kLower * kLength * kCentre;
    const double upper = kInertia + kUpper * kCentre * kCentre + kLower * kLength * kLength;
    const double m11 = upper + lower + 2 * both * std::cos(q2) + kMotor;
    const double m12 = lower + both * std::cos(q2), m22 = lower + kMotor;
    const double det = m11 * m22 - m12 * m12;
    const std::array<Pair, 2> inverse{{{m22 / det, -m12 / det}, {-m12 / det, m11 / det}}};
    const auto push = [&](int joint, double impulse) {
      velocity_[0] += inverse[0][joint] * impulse;
      velocity_[1] += inverse[1][joint] * impulse;
    };

    const double g = adds_gravity_ ? 0.0 : kGravity, spin = both * std::sin(q2);
    const double outer = g * kLower * kCentre * std::sin(q1 + q2);
    const double inner = g * (kUpper * kCentre + kLower * kLength) * std::sin(q1);
    push(0, dt * (effort_[0] + inner + outer + spin * v2 * (2 * v1 + v2) - v1));
    push(1, dt * (effort_[1] + outer - spin * v1 * v1 - v2));

    // Friction is the impulse that would stop each joint, up to its limit.
    const Pair most{dt * dry_friction(v1), dt * dry_friction(v2)};
    Pair applied{};
    for (int round = 0; round < 20; ++round) {
      const int i = round % 2;
      const double wanted = std::clamp(applied[i] - velocity_[i] / inverse[i][i], -most[i], most[i]);
      push(i, wanted - applied[i]);
      applied[i] = wanted;
    }
    position_[0] += dt * velocity_[0];
    position_[1] += dt * velocity_[1];
  }

  Pair position_{0.6, 0.5}, velocity_{}, effort_{};
  bool commanded_ = false, adds_gravity_ = false;
};

PLUGINLIB_EXPORT_CLASS(StickyArm, hardware_interface::SystemInterface)
