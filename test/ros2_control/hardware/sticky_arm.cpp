// A serial arm with gravity, motor inertia and sticking friction, for the tests.
//
// Its parameters:
//   true_urdf     A file with the arm as it really is. Friction is in its <dynamics> elements.
//   adds_gravity  Whether the arm compensates gravity itself, as a Franka does.
//   effort_state  "command", or "net" for the torque that is left after friction, as in Gazebo.

#include <Eigen/Dense>
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "hardware_interface/system_interface.hpp"
#include "pluginlib/class_list_macros.hpp"
#include "urdf_parser/urdf_parser.h"

using Eigen::Matrix3d;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;
using hardware_interface::CallbackReturn;
using hardware_interface::return_type;

class StickyArm : public hardware_interface::SystemInterface {
 public:
  CallbackReturn on_configure(const rclcpp_lifecycle::State&) override {
    const auto robot = urdf::parseURDFFile(info_.hardware_parameters.at("true_urdf"));
    count_ = static_cast<int>(info_.joints.size());
    position_ = velocity_ = effort_ = friction_ = VectorXd::Zero(count_);
    for (int i = 0; i < count_; ++i) {
      const auto joint = robot->getJoint(info_.joints[i].name);
      const auto& own = *robot->getLink(joint->child_link_name)->inertial;
      links_.push_back({vector(joint->parent_to_joint_origin_transform.position),
                        vector(joint->axis), vector(own.origin.position),
                        Vector3d(own.ixx, own.iyy, own.izz), own.mass, joint->dynamics->friction,
                        joint->dynamics->damping});
      position_[i] = std::stod(info_.joints[i].parameters.at("start"));
    }
    return CallbackReturn::SUCCESS;
  }

  return_type read(const rclcpp::Time&, const rclcpp::Duration& period) override {
    // A brake holds it until the first command.
    if (const double seconds = std::min(period.seconds(), kLongestCycle); commanded_ && seconds > 0) {
      advance(seconds);
    }
    const bool is_net = info_.hardware_parameters.at("effort_state") == "net";
    for (int i = 0; i < count_; ++i) {
      set_state(name(i, "position"), position_[i]);
      set_state(name(i, "velocity"), velocity_[i]);
      set_state(name(i, "effort"), effort_[i] + (is_net ? friction_[i] : 0.0));
    }
    return return_type::OK;
  }

  // As many drivers do, it keeps the last command if it is given none.
  return_type write(const rclcpp::Time&, const rclcpp::Duration&) override {
    for (int i = 0; i < count_; ++i) {
      if (const double command = get_command(name(i, "effort")); !std::isnan(command)) {
        effort_[i] = command;
        commanded_ = true;
      }
    }
    return return_type::OK;
  }

 private:
  static constexpr double kStep = 0.0002, kLongestCycle = 0.02, kMotor = 0.1, kGravity = 9.81;

  // The test arms' frames are all parallel at zero, and their inertias are diagonal.
  struct Link {
    Vector3d origin, axis, centre, inertia;
    double mass, coulomb, viscous;
  };

  static Vector3d vector(const urdf::Vector3& given) { return {given.x, given.y, given.z}; }

  std::string name(int joint, const char* kind) const {
    return info_.joints[joint].name + "/" + kind;
  }

  // Recursive Newton-Euler, in the base's frame, at the present pose.
  VectorXd torque(const VectorXd& speed, const VectorXd& acceleration, double gravity) const {
    Matrix3d rotation = Matrix3d::Identity();
    Vector3d place = Vector3d::Zero(), spin = place, spin_rate = place, linear(0, 0, gravity);
    std::vector<Vector3d> places, axes;
    VectorXd torques = VectorXd::Zero(count_);
    for (int i = 0; i < count_; ++i) {
      const Link& link = links_[i];
      const Vector3d arm = rotation * link.origin, axis = rotation * link.axis;
      place += arm;
      linear += spin_rate.cross(arm) + spin.cross(spin.cross(arm));
      spin_rate += axis * acceleration[i] + spin.cross(axis) * speed[i];
      spin += axis * speed[i];
      rotation = rotation * Eigen::AngleAxisd(position_[i], link.axis).toRotationMatrix();
      places.push_back(place);
      axes.push_back(axis);

      const Vector3d centre = rotation * link.centre;
      const Matrix3d inertia = rotation * link.inertia.asDiagonal() * rotation.transpose();
      const Vector3d force =
          link.mass * (linear + spin_rate.cross(centre) + spin.cross(spin.cross(centre)));
      const Vector3d moment = inertia * spin_rate + spin.cross(inertia * spin);
      for (int k = 0; k <= i; ++k) {
        torques[k] += axes[k].dot(moment + (place + centre - places[k]).cross(force));
      }
    }
    return torques;
  }

  void advance(double seconds) {
    const VectorXd zero = VectorXd::Zero(count_);
    MatrixXd inertia = kMotor * MatrixXd::Identity(count_, count_);
    for (int i = 0; i < count_; ++i) {
      inertia.col(i) += torque(zero, VectorXd::Unit(count_, i), 0.0);
    }
    const MatrixXd inverse = inertia.inverse();
    const bool adds_gravity = info_.hardware_parameters.at("adds_gravity") == "true";
    const VectorXd net = effort_ - torque(velocity_, zero, adds_gravity ? 0.0 : kGravity);

    const int steps = static_cast<int>(std::ceil(seconds / kStep));
    const double dt = seconds / steps;
    for (int step = 0; step < steps; ++step) {
      VectorXd viscous = zero, most = zero, applied = zero;
      for (int i = 0; i < count_; ++i) {
        viscous[i] = links_[i].viscous * velocity_[i];
        most[i] = dt * links_[i].coulomb * (1 + 0.75 * std::exp(-std::pow(velocity_[i] / 0.2, 2)));
      }
      velocity_ += dt * inverse * (net - viscous);
      // Dry friction is the impulse that would stop each joint, up to its limit.
      for (int round = 0; round < 10 * count_; ++round) {
        const int i = round % count_;
        const double wanted =
            std::clamp(applied[i] - velocity_[i] / inverse(i, i), -most[i], most[i]);
        velocity_ += inverse.col(i) * (wanted - applied[i]);
        applied[i] = wanted;
      }
      position_ += dt * velocity_;
      friction_ = applied / dt - viscous;
    }
  }

  int count_ = 0;
  std::vector<Link> links_;
  VectorXd position_, velocity_, effort_, friction_;
  bool commanded_ = false;
};

PLUGINLIB_EXPORT_CLASS(StickyArm, hardware_interface::SystemInterface)
