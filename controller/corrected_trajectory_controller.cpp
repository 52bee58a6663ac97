// localfit_ros/CorrectedTrajectoryController: joint_trajectory_controller, plus the correction.
//
// It claims the same interfaces as the stock controller and is not part of a chain, so the
// controller manager switches it exactly as it does the stock one.

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "correction_input.hpp"
#include "joint_trajectory_controller/joint_trajectory_controller.hpp"
#include "pluginlib/class_list_macros.hpp"

namespace localfit_ros {

using controller_interface::CallbackReturn;
using controller_interface::return_type;
using joint_trajectory_controller::JointTrajectoryController;

// The integral term of a PID, in N m. control_toolbox shows it only to subclasses.
struct Integral : control_toolbox::Pid {
  static double& of(control_toolbox::Pid& pid) { return pid.*&Integral::i_term_; }
};

class CorrectedTrajectoryController : public JointTrajectoryController {
 public:
  CallbackReturn on_init() override {
    if (const auto result = JointTrajectoryController::on_init();
        result != CallbackReturn::SUCCESS) {
      return result;
    }
    try {
      joints_ = params_.joints;
      correction_ = std::make_unique<CorrectionInput>(*get_node(), "correction.", joints_);
      predecessor_ = fixed_parameter(*get_node(), "correction.take_over_from", predecessor_);
    } catch (const std::exception& error) {
      RCLCPP_ERROR(get_node()->get_logger(), "Bad parameter: %s.", error.what());
      return CallbackReturn::ERROR;
    }
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_configure(const rclcpp_lifecycle::State& previous) override {
    if (const auto result = JointTrajectoryController::on_configure(previous);
        result != CallbackReturn::SUCCESS) {
      return result;
    }
    if (params_.command_interfaces != std::vector<std::string>{"effort"} ||
        command_joint_names_ != joints_) {
      RCLCPP_ERROR(get_node()->get_logger(),
                   "A correction needs command_interfaces: [effort], and no command_joints.");
      return CallbackReturn::FAILURE;
    }
    own_.clear();
    for (const std::string& joint : joints_) {
      own_.emplace_back(joint);
    }
    hardware_.reserve(dof_);
    own_effort_.assign(dof_, kNothing);
    last_reference_.assign(dof_, kNothing);
    last_holding_.assign(dof_, 0.0);
    peaks_.assign(dof_, Peaks{});
    state_msg_.feedback.effort.assign(dof_, kNothing);
    correction_->subscribe(*get_node());
    if (!predecessor_.empty()) {
      predecessor_subscription_ = get_node()->create_subscription<ControllerStateMsg>(
          predecessor_ + "/controller_state", rclcpp::QoS(1).best_effort(),
          [heard = heard_](const ControllerStateMsg& state) {
            heard->draft() = {state, steady_seconds()};
            heard->post();
          });
    }
    return CallbackReturn::SUCCESS;
  }

  // The stock code is given interfaces of its own. It then reads back only its own commands, and
  // the hardware never sees a command that lacks the correction.
  CallbackReturn on_activate(const rclcpp_lifecycle::State& previous) override {
    if (const auto result = JointTrajectoryController::on_activate(previous);
        result != CallbackReturn::SUCCESS) {
      return result;
    }
    hardware_ = joint_command_interface_[kEffort];
    for (std::size_t i = 0; i < dof_; ++i) {
      write(own_[i].loan, read(hardware_[i]));
      joint_command_interface_[kEffort][i] = own_[i].loan;
      state_msg_.feedback.effort[i] = kNothing;
      last_holding_[i] = 0.0;
    }
    correction_->adder().reset();
    if (const Heard& heard = heard_->latest(); steady_seconds() < heard.time + kRecent) {
      take_over(heard.state);
    }
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_deactivate(const rclcpp_lifecycle::State& previous) override {
    joint_command_interface_[kEffort] = hardware_;  // So that the stock code sets these to zero.
    return JointTrajectoryController::on_deactivate(previous);
  }

  return_type update(const rclcpp::Time& time, const rclcpp::Duration& period) override {
    const return_type result = JointTrajectoryController::update(time, period);
    for (std::size_t i = 0; i < dof_; ++i) {
      own_effort_[i] = read(own_[i].loan) - (has_active_trajectory() ? carried_friction(i) : 0.0);
    }
    const auto& total = correction_->adder().update(own_effort_, steady_seconds(), period.seconds(),
                                                    state_desired_.velocities);
    const bool at_rest = state_desired_.positions == last_reference_;
    for (std::size_t i = 0; i < dof_; ++i) {
      if (!std::isnan(total[i])) {
        write(hardware_[i], total[i]);
      }
      state_msg_.feedback.effort[i] = total[i];
      exchange_with_integral(i, at_rest);
    }
    last_reference_ = state_desired_.positions;
    return result;
  }

 private:
  using Loan = hardware_interface::LoanedCommandInterface;

  static constexpr std::size_t kEffort = 3;        // Its place in `joint_command_interface_`.
  static constexpr double kRecent = 0.5;           // Seconds.
  static constexpr double kSlowestIntegral = 5.0;  // p / i, in seconds.
  static constexpr double kWeight = 2.0;           // Times friction. This much is surely weight.

  struct OwnInterface {
    explicit OwnInterface(const std::string& joint)
        : handle(std::make_shared<hardware_interface::CommandInterface>(joint, "effort")),
          loan(handle, nullptr) {}
    std::shared_ptr<hardware_interface::CommandInterface> handle;
    Loan loan;
  };

  struct Peaks {  // Of one joint, since the goal began.
    double carried = 0.0, friction = 0.0;
  };

  struct Heard {
    ControllerStateMsg state;
    double time = kNothing;
  };

  static double read(const Loan& interface) { return interface.get_optional().value_or(kNothing); }

  // A busy handle keeps its last command for one cycle. An error would drop the arm.
  static void write(Loan& interface, double effort) { std::ignore = interface.set_value(effort); }

  // Hold the reference of the controller that has just been deactivated, with the same torque.
  void take_over(const ControllerStateMsg& state) {
    const auto& own_effort = state.output.effort;
    const auto& total = state.feedback.effort.empty() ? own_effort : state.feedback.effort;
    const auto is_known = [this](const std::vector<double>& values) {
      const auto finite = [](double value) { return std::isfinite(value); };
      return values.size() == dof_ && std::all_of(values.begin(), values.end(), finite);
    };
    if (state.joint_names != joints_ || !is_known(total) || !is_known(own_effort) ||
        !is_known(state.error.velocities)) {
      return;
    }
    state_current_.positions = last_commanded_state_.positions = state.reference.positions;
    add_new_trajectory_msg(set_hold_position());
    for (std::size_t i = 0; i < dof_; ++i) {
      const auto feedback = [&] {
        return pids_[i]->compute_command(state.error.positions[i], state.error.velocities[i],
                                         update_period_);
      };
      if (gains(i).i > 0) {
        const double missing = own_effort[i] - feedback();
        Integral::of(*pids_[i]) += missing;
      }
      const double own = feedback();
      last_holding_[i] = total[i] - own;
      correction_->adder().start_from(i, last_holding_[i]);
      // The predecessor has set this to zero, and the hardware is written before our first update.
      write(hardware_[i], total[i]);
      write(own_[i].loan, own);
    }
  }

  // The stock code starts a goal with its last command as feedforward, and takes that to zero by
  // the first point. If that command only pushed against static friction, which the correction now
  // overcomes, the two together would push the joint off its path. A much larger one is weight.
  double carried_friction(std::size_t i) {
    const auto& first = current_trajectory_->get_trajectory_msg()->points.front();
    const rclcpp::Time first_time = current_trajectory_->time_from_start() + first.time_from_start;
    const bool is_before_first = traj_time_.seconds() < first_time.seconds();
    const bool has_own_effort = !first.effort.empty() && first.effort[i] != 0;
    const double carried = is_before_first && !has_own_effort ? command_next_.effort[i] : 0.0;
    const double friction = std::abs(correction_->adder().motion(i));
    Peaks& peak = peaks_[i];
    peak = carried == 0 ? Peaks{}
                        : Peaks{std::max(peak.carried, std::abs(carried)),
                                std::max(peak.friction, friction)};
    const double most = std::clamp(kWeight * peak.friction - peak.carried, 0.0, friction);
    return std::clamp(carried, -most, most);
  }

  // An integral term carries the arm's weight until holding torque does, and again afterwards.
  // Moving the weight between them directly spares the tracking error that would otherwise do it.
  void exchange_with_integral(std::size_t i, bool at_rest) {
    const Adder& adder = correction_->adder();
    const double holding = adder.holding(i), change = holding - last_holding_[i];
    last_holding_[i] = holding;
    // A slower integral would keep the weight of one pose for long after the arm had left it.
    const bool is_quick = gains(i).i * kSlowestIntegral > gains(i).p;
    if (is_quick && (at_rest || adder.is_fading(i))) {
      double& integral = Integral::of(*pids_[i]);
      const bool is_growing = change * holding > 0;  // It can take only what the integral has.
      integral -= is_growing ? std::clamp(change, std::min(integral, 0.0), std::max(integral, 0.0))
                             : change;
    }
  }

  const joint_trajectory_controller::Params::Gains::MapJoints& gains(std::size_t i) const {
    return params_.gains.joints_map.at(joints_[i]);
  }

  std::vector<std::string> joints_;
  std::unique_ptr<CorrectionInput> correction_;
  std::deque<OwnInterface> own_;  // A deque never moves its elements.
  std::vector<std::reference_wrapper<Loan>> hardware_;
  std::vector<double> own_effort_, last_reference_, last_holding_;
  std::vector<Peaks> peaks_;

  std::string predecessor_;
  std::shared_ptr<Mailbox<Heard>> heard_ = std::make_shared<Mailbox<Heard>>(Heard{});
  rclcpp::Subscription<ControllerStateMsg>::SharedPtr predecessor_subscription_;
};

}  // namespace localfit_ros

PLUGINLIB_EXPORT_CLASS(localfit_ros::CorrectedTrajectoryController,
                       controller_interface::ControllerInterface)
