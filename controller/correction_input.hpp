// The ROS side of an `Adder`, which both controllers share: its parameters and its topic.
#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "localfit_ros/adder.hpp"
#include "localfit_ros/msg/friction_correction.hpp"
#include "rclcpp_lifecycle/lifecycle_node.hpp"

namespace localfit_ros {

// Not ROS time: a correction must expire even if /clock stops or jumps.
inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Reads a parameter once. Setting it later is refused, and not silently ignored.
template <typename Value>
Value fixed_parameter(rclcpp_lifecycle::LifecycleNode& node, const std::string& name,
                      const Value& fallback) {
  rcl_interfaces::msg::ParameterDescriptor descriptor;
  descriptor.read_only = true;
  if (node.has_parameter(name)) {  // The manager has declared what a file gave.
    node.undeclare_parameter(name);
  }
  return node.declare_parameter<Value>(name, fallback, descriptor);
}

class CorrectionInput {
 public:
  // Reads the parameters whose names begin with `prefix`, and throws if one is invalid.
  CorrectionInput(rclcpp_lifecycle::LifecycleNode& node, const std::string& prefix,
                  const std::vector<std::string>& joints) {
    const auto limit = [&](const char* name) {
      const auto given = fixed_parameter(node, prefix + name, std::vector<double>{});
      return given.empty() ? std::vector<double>(joints.size(), kNoLimit) : given;
    };
    AdderSettings settings{joints, limit("max_torque"), limit("max_rate")};
    settings.unit = fixed_parameter(node, prefix + "unit", settings.unit);
    settings.max_valid_for =
        fixed_parameter(node, prefix + "max_valid_for", settings.max_valid_for);
    settings.fade_time = fixed_parameter(node, prefix + "fade_time", settings.fade_time);
    topic_ = fixed_parameter(node, prefix + "topic", topic_);
    adder_ = std::make_shared<Adder>(settings);
  }

  void subscribe(rclcpp_lifecycle::LifecycleNode& node) {
    // A callback may still be running when the controller is unloaded, so it holds no `this`.
    const auto receive = [adder = adder_, logger = node.get_logger(),
                          clock = std::make_shared<rclcpp::Clock>(RCL_STEADY_TIME)](
                             const Message& message) {
      const std::string fault =
          adder->receive(message.name, message.effort, message.unit, lifetime(message),
                         steady_seconds(), message.holding, message.sender);
      if (!fault.empty()) {
        RCLCPP_WARN_THROTTLE(logger, *clock, 5000, "Dropped a correction: %s.", fault.c_str());
      }
    };
    subscription_ =
        node.create_subscription<Message>(topic_, rclcpp::QoS(1).best_effort(), receive);
  }

  Adder& adder() { return *adder_; }

 private:
  using Message = msg::FrictionCorrection;

  static constexpr double kNoLimit = 1e9;  // The node's own limits still apply.

  // A node that has stopped, or has lost its input, ends the correction as silence does. The fade
  // then runs on the control loop's time, which stands still while a simulation is paused.
  static double lifetime(const Message& message) {
    const auto all = [](const auto& values, auto wanted) {
      return std::all_of(values.begin(), values.end(), [&](auto one) { return one == wanted; });
    };
    const bool stopped = all(message.state, Message::DISABLED) && all(message.effort, 0.0);
    const bool stale = !message.state.empty() && all(message.state, Message::STALE);
    return stopped || stale ? 0.0 : message.valid_for.sec + 1e-9 * message.valid_for.nanosec;
  }

  std::string topic_ = "friction_correction/correction";
  std::shared_ptr<Adder> adder_;
  rclcpp::Subscription<Message>::SharedPtr subscription_;
};

}  // namespace localfit_ros
