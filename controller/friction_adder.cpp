// localfit_ros/FrictionAdder: a chainable controller that adds the correction to another's effort.

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "controller_interface/chainable_controller_interface.hpp"
#include "correction_input.hpp"
#include "pluginlib/class_list_macros.hpp"

namespace localfit_ros {

using controller_interface::CallbackReturn;
using controller_interface::interface_configuration_type;
using controller_interface::InterfaceConfiguration;
using controller_interface::return_type;

// Exports <name>/<joint>/effort for a controller to write, and sends that on with the correction.
class FrictionAdder : public controller_interface::ChainableControllerInterface {
 public:
  CallbackReturn on_init() override {
    try {
      joints_ = fixed_parameter(*get_node(), "joints", joints_);
      correction_ = std::make_unique<CorrectionInput>(*get_node(), "", joints_);
    } catch (const std::exception& error) {
      RCLCPP_ERROR(get_node()->get_logger(), "Bad parameter: %s.", error.what());
      return CallbackReturn::ERROR;
    }
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_configure(const rclcpp_lifecycle::State&) override {
    reference_interfaces_.assign(joints_.size(), kNothing);
    correction_->subscribe(*get_node());
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_activate(const rclcpp_lifecycle::State&) override {
    std::fill(reference_interfaces_.begin(), reference_interfaces_.end(), kNothing);
    correction_->adder().reset();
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
    for (const std::string& joint : joints_) {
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
    for (std::size_t i = 0; i < joints_.size(); ++i) {
      const std::string prefix = std::string(get_node()->get_name()) + "/" + joints_[i];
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
    const auto& command =
        correction_->adder().update(reference_interfaces_, steady_seconds(), period.seconds());
    for (std::size_t i = 0; i < command.size(); ++i) {
      if (!std::isnan(command[i])) {
        // A busy handle keeps its last command for one cycle. An error would drop the arm.
        has_written_ |= command_interfaces_[i].set_value(command[i]);
      }
    }
    return return_type::OK;
  }

 private:
  std::vector<std::string> joints_;
  std::unique_ptr<CorrectionInput> correction_;
  bool has_written_ = false;
};

}  // namespace localfit_ros

PLUGINLIB_EXPORT_CLASS(localfit_ros::FrictionAdder,
                       controller_interface::ChainableControllerInterface)
