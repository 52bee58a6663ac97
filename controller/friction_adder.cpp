// localfit_ros/FrictionAdder: the ros2_control face of `Adder`.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "controller_interface/chainable_controller_interface.hpp"
#include "localfit_ros/adder.hpp"
#include "localfit_ros/msg/friction_correction.hpp"
#include "pluginlib/class_list_macros.hpp"

namespace localfit_ros {

using controller_interface::CallbackReturn;
using controller_interface::interface_configuration_type;
using controller_interface::InterfaceConfiguration;
using controller_interface::return_type;

// Not ROS time: a correction must expire even if /clock stops or jumps.
static double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A node that stops sends zeros. They end the correction as silence does: by a fade, not a step.
static double lifetime(const msg::FrictionCorrection& message) {
  const auto idle = [&](auto state) { return state == message.DISABLED || state == message.STALE; };
  const auto zero = [](double effort) { return effort == 0; };
  const bool stopped = std::all_of(message.state.begin(), message.state.end(), idle) &&
                       std::all_of(message.effort.begin(), message.effort.end(), zero);
  return stopped ? 0.0 : message.valid_for.sec + 1e-9 * message.valid_for.nanosec;
}

// Exports <name>/<joint>/effort for a controller to write, and sends that on with the correction.
class FrictionAdder : public controller_interface::ChainableControllerInterface {
 public:
  CallbackReturn on_init() override {
    try {
      settings_.joints = fixed_parameter("joints", settings_.joints);
      settings_.max_torque = fixed_parameter("max_torque", settings_.max_torque);
      settings_.max_rate = fixed_parameter("max_rate", settings_.max_rate);
      settings_.unit = fixed_parameter("unit", settings_.unit);
      settings_.max_valid_for = fixed_parameter("max_valid_for", settings_.max_valid_for);
      settings_.fade_time = fixed_parameter("fade_time", settings_.fade_time);
      topic_ = fixed_parameter("topic", topic_);
      adder_ = std::make_shared<Adder>(settings_);
    } catch (const std::exception& error) {
      RCLCPP_ERROR(get_node()->get_logger(), "Bad parameter: %s.", error.what());
      return CallbackReturn::ERROR;
    }
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_configure(const rclcpp_lifecycle::State&) override {
    reference_interfaces_.assign(settings_.joints.size(), kNothing);
    // A callback may still be running when this controller is unloaded, so it holds no `this`.
    const auto receive = [adder = adder_, logger = get_node()->get_logger(),
                          clock = std::make_shared<rclcpp::Clock>(RCL_STEADY_TIME)](
                             const msg::FrictionCorrection& message) {
      const std::string fault = adder->receive(message.name, message.effort, message.unit,
                                               lifetime(message), steady_seconds());
      if (!fault.empty()) {
        RCLCPP_WARN_THROTTLE(logger, *clock, 5000, "Dropped a correction: %s.", fault.c_str());
      }
    };
    subscription_ = get_node()->create_subscription<msg::FrictionCorrection>(
        topic_, rclcpp::QoS(1).best_effort(), receive);
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_activate(const rclcpp_lifecycle::State&) override {
    std::fill(reference_interfaces_.begin(), reference_interfaces_.end(), kNothing);
    adder_->reset();
    has_written_ = false;
    return CallbackReturn::SUCCESS;
  }

  // The upstream controller's parting zero comes after our last update, so we must write it.
  CallbackReturn on_deactivate(const rclcpp_lifecycle::State&) override {
    bool written = true;
    for (auto& effort : command_interfaces_) {
      written &= !has_written_ || effort.set_value(0.0);
    }
    return written ? CallbackReturn::SUCCESS : CallbackReturn::ERROR;
  }

  InterfaceConfiguration command_interface_configuration() const override {
    InterfaceConfiguration claimed{interface_configuration_type::INDIVIDUAL, {}};
    for (const std::string& joint : settings_.joints) {
      claimed.names.push_back(joint + "/effort");
    }
    return claimed;
  }

  InterfaceConfiguration state_interface_configuration() const override {
    return {interface_configuration_type::NONE, {}};
  }

 protected:
  // Newer releases deprecate this form, but it is the only one that all of them have.
  std::vector<hardware_interface::CommandInterface> on_export_reference_interfaces() override {
    std::vector<hardware_interface::CommandInterface> exported;
    for (std::size_t i = 0; i < settings_.joints.size(); ++i) {
      const std::string prefix = std::string(get_node()->get_name()) + "/" + settings_.joints[i];
      exported.emplace_back(prefix, "effort", &reference_interfaces_[i]);
    }
    return exported;
  }

  // With no controller upstream there is nothing to add to.
  return_type update_reference_from_subscribers(const rclcpp::Time&,
                                                const rclcpp::Duration&) override {
    return return_type::OK;
  }

  return_type update_and_write_commands(const rclcpp::Time&,
                                        const rclcpp::Duration& period) override {
    const auto& command = adder_->update(reference_interfaces_, steady_seconds(), period.seconds());
    for (std::size_t i = 0; i < command.size(); ++i) {
      if (!std::isnan(command[i])) {
        // A busy handle keeps its last command for one cycle. An error would drop the arm.
        has_written_ |= command_interfaces_[i].set_value(command[i]);
      }
    }
    return return_type::OK;
  }

 private:
  // Read once. Setting it later is refused, and not silently ignored.
  template <typename Value>
  Value fixed_parameter(const std::string& name, const Value& fallback) {
    rcl_interfaces::msg::ParameterDescriptor descriptor;
    descriptor.read_only = true;
    if (get_node()->has_parameter(name)) {  // The manager has declared what a file gave.
      get_node()->undeclare_parameter(name);
    }
    return get_node()->declare_parameter<Value>(name, fallback, descriptor);
  }

  AdderSettings settings_;
  std::string topic_ = "friction_correction/correction";
  std::shared_ptr<Adder> adder_;
  bool has_written_ = false;
  rclcpp::Subscription<msg::FrictionCorrection>::SharedPtr subscription_;
};

}  // namespace localfit_ros

PLUGINLIB_EXPORT_CLASS(localfit_ros::FrictionAdder,
                       controller_interface::ChainableControllerInterface)
