// Cases for the adder's header. The argument names the one to run.

#include "localfit_ros/adder.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <thread>
#include <utility>

using localfit_ros::Adder;
using localfit_ros::AdderSettings;
using localfit_ros::kNothing;
using Efforts = std::vector<double>;
using Names = std::vector<std::string>;

#define CHECK(condition)                                              \
  if (!(condition)) {                                                 \
    std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition);      \
    std::exit(1);                                                     \
  }

// The sanitizers call this for every allocation.
static thread_local long allocations = 0;
extern "C" void __sanitizer_malloc_hook(const volatile void*, std::size_t) { ++allocations; }

constexpr double kPeriod = 0.002, kInfinity = std::numeric_limits<double>::infinity();
const AdderSettings kSettings{{"shoulder", "elbow"}, {10, 5}, {500, 250}};
const Names kJoints = kSettings.joints;

// An adder in a loop at 500 Hz.
struct Loop {
  explicit Loop(const AdderSettings& settings = kSettings) : adder(settings) {}

  std::string send(const Names& names, const Efforts& effort, const std::string& unit = "N m",
                   double valid_for = 0.1) {
    return adder.receive(names, effort, unit, valid_for, now);
  }

  // Sends the same correction in every cycle. Returns what is added to the first joint in each.
  Efforts stream(double seconds, const Efforts& effort, const Efforts& holding,
                 std::size_t sender = 0) {
    Efforts added;
    for (long cycle = 0; cycle < std::lround(seconds / kPeriod); ++cycle) {
      if (!effort.empty()) {
        adder.receive(kJoints, effort, "N m", 0.1, now, holding, sender);
      }
      added.push_back(run(kPeriod)[0] - upstream[0]);
    }
    return added;
  }

  Efforts run(double seconds) {
    Efforts command;
    for (long cycle = 0; cycle < std::lround(seconds / kPeriod); ++cycle) {
      command = adder.update(upstream, now += kPeriod, kPeriod, velocity);
    }
    return command;
  }

  Adder adder;
  Efforts upstream{20, -20}, velocity;
  double now = 1000;
};

bool near(const Efforts& found, const Efforts& wanted) {
  return std::abs(found[0] - wanted[0]) < 1e-9 && std::abs(found[1] - wanted[1]) < 1e-9;
}

void passes_effort_through_before_any_correction() { CHECK(Loop().run(0.1) == Efforts({20, -20})); }

void adds_by_name_in_any_order() {
  Loop loop;
  CHECK(loop.send({"finger", "elbow", "shoulder"}, {kNothing, 1, 2}).empty());
  CHECK(near(loop.run(0.05), {22, -19}));
}

void adds_nothing_to_a_joint_that_is_left_out() {
  Loop loop;
  for (int message = 0; message < 3; ++message) {  // One for each of the mailbox's slots.
    loop.send(kJoints, {2, 2});
    loop.run(0.01);
  }
  loop.send({"elbow"}, {1});
  CHECK(near(loop.run(0.05), {20, -19}));
}

void clamps_the_correction_and_never_the_controller() {
  Loop loop;
  loop.send(kJoints, {1e300, -1e300});
  CHECK(near(loop.run(0.05), {30, -25}));
}

void limits_the_rate_even_in_a_late_cycle() {
  Loop loop({kJoints, {10, 5}, {20, 10}});
  loop.send(kJoints, {10, -5});
  CHECK(near(loop.run(0.01), {20.2, -20.1}));
  CHECK(near(loop.adder.update(loop.upstream, loop.now, 60), {21.2, -20.6}));
  for (const double period : {0.0, -1.0, kNothing}) {
    CHECK(near(loop.adder.update(loop.upstream, loop.now, period), {21.2, -20.6}));
  }
}

void fades_out_once_expired_whatever_the_rate_limit() {
  Loop loop({kJoints, {10, 5}, {1, 1}});
  for (int message = 0; message < 100; ++message) {
    loop.send(kJoints, {4, -2}, "N m", 0.101);
    loop.run(0.1);
  }
  CHECK(near(loop.run(0.05), {22, -21}));
  CHECK(loop.run(0.052) == loop.upstream);
}

bool is_smooth(const std::vector<Efforts>& parts, double most) {
  double last = 0;
  for (const Efforts& part : parts) {
    for (const double added : part) {
      if (std::abs(added - std::exchange(last, added)) > most) {
        return false;
      }
    }
  }
  return true;
}

void fades_holding_torque_slowly_and_friction_quickly() {
  Loop loop;
  loop.run(0.01);
  CHECK(std::abs(loop.stream(0.5, {9, 0}, {8, 0}).back() - 5) < 0.05);
  CHECK(std::abs(loop.stream(0.6, {9, 0}, {8, 0}).back() - 9) < 1e-9);
  CHECK(std::abs(loop.stream(0.35, {}, {}).back() - 6) < 0.05);
  CHECK(loop.stream(0.8, {}, {}).back() == 0);
}

void carries_the_arm_at_once_when_a_controller_starts() {
  Loop loop;
  loop.upstream = {kNothing, kNothing};
  loop.stream(0.1, {8, 0}, {8, 0});
  loop.upstream = {0, 0};
  CHECK(loop.stream(0.02, {8, 0}, {8, 0}).back() == 8);
}

void never_steps_holding_torque_however_long_a_stall_is() {
  for (const double stall : {0.11, 0.2, 0.6, 5.0}) {
    for (const double resumed : {8.0, 0.0, -8.0}) {  // The node may have been restarted.
      Loop loop;
      loop.run(0.01);
      const Efforts before = loop.stream(1.1, {8, 0}, {8, 0}), during = loop.stream(stall, {}, {});
      const Efforts after = loop.stream(1.1, {resumed, 0}, {resumed, 0});
      CHECK(is_smooth({before, during, after}, 16.1 * kPeriod) && after.back() == resumed);
    }
  }
}

void leaves_no_outdated_holding_torque_after_a_brief_stall() {
  Loop loop;
  loop.stream(1.1, {8, 0}, {8, 0});
  loop.stream(0.11, {}, {});
  loop.stream(0.02, {8, 0}, {8, 0});
  CHECK(std::abs(loop.stream(0.02, {6, 0}, {6, 0}).back() - 6) < 1e-9);
}

void drops_overdue_friction_when_the_reference_reverses() {
  Loop loop;
  loop.velocity = {0.1, 0.1};
  loop.stream(0.1, {4, 4}, {});
  loop.velocity = {-0.1, 0.1};
  CHECK(near(loop.run(0.004), {24, -16}));  // The next correction is not yet late.
  CHECK(near(loop.run(0.02), {20, -16}));
}

void follows_one_sender_for_as_long_as_it_lasts() {
  Loop loop;
  loop.stream(0.1, {4, 4}, {}, 1);
  CHECK(!loop.adder.receive(kJoints, {-4, -4}, "N m", 0.1, loop.now, {}, 2).empty());
  CHECK(std::abs(loop.stream(0.05, {-4, -4}, {}, 2).back() - 4) < 1e-9);
  CHECK(std::abs(loop.stream(0.1, {-4, -4}, {}, 2).back() + 4) < 1e-9);
}

void goes_on_from_the_torque_that_it_is_handed() {
  Loop loop;
  loop.adder.start_from(0, 30);
  const Efforts added = loop.stream(1.1, {8, 0}, {8, 0});
  CHECK(added.front() > 29.9 && std::abs(added.back() - 8) < 1e-9);
}

void ends_a_correction_that_asks_to_last_for_ever() {
  for (const double valid_for : {1e9, kInfinity, kNothing, -1.0}) {
    Loop loop;
    loop.send(kJoints, {4, 4}, "N m", valid_for);
    CHECK(loop.run(0.36) == loop.upstream);
  }
}

void drops_a_bad_correction_and_the_one_before() {
  const std::map<std::string, std::tuple<Names, Efforts, std::string>> bad{
      {"unit is 'A'", {kJoints, {1, 1}, "A"}},
      {"unit is ''", {kJoints, {1, 1}, ""}},
      {"'elbow' is not finite", {kJoints, {1, kNothing}, "N m"}},
      {"'shoulder' is not finite", {kJoints, {kInfinity, 1}, "N m"}},
      {"1 efforts for 2 names", {kJoints, {1}, "N m"}},
      {"3 efforts for 2 names", {kJoints, {1, 1, 1}, "N m"}},
      {"'elbow' twice", {{"elbow", "elbow"}, {1, 1}, "N m"}},
      {"none of", {{"left_elbow"}, {1}, "N m"}},
  };
  for (const auto& [cause, message] : bad) {
    Loop loop;
    loop.send(kJoints, {4, 4}, "N m", 0.25);
    loop.run(0.05);
    const auto& [names, effort, unit] = message;
    CHECK(loop.send(names, effort, unit).find(cause) != std::string::npos);
    CHECK(loop.run(0.102) == loop.upstream);
    loop.send(kJoints, {1, 1});
    CHECK(near(loop.run(0.05), {21, -19}));
  }
}

void never_gives_the_bare_correction() {
  Loop loop;
  for (int activation = 0; activation < 2; ++activation) {
    loop.adder.reset();
    loop.upstream = {kNothing, kNothing};
    loop.send(kJoints, {4, 4});
    const Efforts command = loop.run(0.05);
    CHECK(std::isnan(command[0]) && std::isnan(command[1]));
    loop.upstream = {20, -20};
    CHECK(near(loop.run(kPeriod), {21, -19.5}));
  }
}

void leaves_no_correction_on_a_controller_that_fails() {
  Loop loop;
  loop.send(kJoints, {4, 4}, "N m", 0.25);
  loop.run(0.05);
  loop.upstream[0] = kNothing;
  CHECK(near(loop.run(0.102), {20, -16}));
}

void refuses_bad_settings() {
  const std::vector<AdderSettings> bad{
      {},
      {{"elbow", "elbow"}, {1, 1}, {1, 1}},
      {kJoints, {1}, {1, 1}},
      {kJoints, {1, -1}, {1, 1}},
      {kJoints, {1, kInfinity}, {1, 1}},
      {kJoints, {1, 1}, {1, 0}},
      {kJoints, {1, 1}, {1, kNothing}},
      {kJoints, {1, 1}, {1, 1}, "N m", 0},
      {kJoints, {1, 1}, {1, 1}, "N m", 0.25, 0},
      {kJoints, {1, 1}, {1, 1}, "N m", 0.25, 10},
  };
  for (const AdderSettings& settings : bad) {
    bool refused = false;
    try {
      Adder adder(settings);
    } catch (const std::invalid_argument&) {
      refused = true;
    }
    CHECK(refused);
  }
}

void keeps_within_its_limits_on_any_input() {
  std::mt19937 random(0);
  const Efforts values{0, 3, -7, 1e308, -1e308, kInfinity, kNothing};
  const auto any = [&] { return values[random() % values.size()]; };
  Loop loop;
  double last = 0;
  for (int cycle = 0; cycle < 100000; ++cycle) {
    if (random() % 20 == 0) {
      loop.adder.receive(kJoints, {any(), any()}, "N m", any(), loop.now, {any(), any()});
    }
    const double added = loop.run(kPeriod)[0] - loop.upstream[0];
    CHECK(std::abs(added) <= 10 + 1e-9 && std::abs(added - last) <= 500 * kPeriod + 1e-9);
    last = added;
  }
}

void allocates_nothing_in_the_loop() {
  Loop loop;
  loop.send(kJoints, {4, 4});
  const long before = allocations;
  loop.adder.reset();
  for (int cycle = 0; cycle < 200; ++cycle) {
    loop.adder.update(loop.upstream, loop.now + cycle * kPeriod, kPeriod);
  }
  CHECK(allocations == before);
  CHECK(loop.run(kPeriod).size() == 2 && allocations > before);  // So the hook does count.
}

void never_mixes_two_corrections_or_goes_back_to_an_older() {
  constexpr int kLast = 100000;
  Adder adder({kJoints, {1e9, 1e9}, {1e15, 1e15}});
  std::thread subscriber([&] {
    for (double number = 1; number <= kLast; ++number) {
      adder.receive(kJoints, {number, -number}, "N m", 0.1, 0);
    }
  });
  for (double last = 0; last < kLast;) {
    const Efforts command = adder.update({0, 0}, 0, kPeriod);
    CHECK(command[0] == -command[1] && command[0] >= last);
    last = command[0];
  }
  subscriber.join();
}

#define CASE(name) {#name, name}

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> cases{
      CASE(passes_effort_through_before_any_correction),
      CASE(adds_by_name_in_any_order),
      CASE(adds_nothing_to_a_joint_that_is_left_out),
      CASE(clamps_the_correction_and_never_the_controller),
      CASE(limits_the_rate_even_in_a_late_cycle),
      CASE(fades_out_once_expired_whatever_the_rate_limit),
      CASE(fades_holding_torque_slowly_and_friction_quickly),
      CASE(carries_the_arm_at_once_when_a_controller_starts),
      CASE(never_steps_holding_torque_however_long_a_stall_is),
      CASE(leaves_no_outdated_holding_torque_after_a_brief_stall),
      CASE(drops_overdue_friction_when_the_reference_reverses),
      CASE(follows_one_sender_for_as_long_as_it_lasts),
      CASE(goes_on_from_the_torque_that_it_is_handed),
      CASE(ends_a_correction_that_asks_to_last_for_ever),
      CASE(drops_a_bad_correction_and_the_one_before),
      CASE(never_gives_the_bare_correction),
      CASE(leaves_no_correction_on_a_controller_that_fails),
      CASE(refuses_bad_settings),
      CASE(keeps_within_its_limits_on_any_input),
      CASE(allocates_nothing_in_the_loop),
      CASE(never_mixes_two_corrections_or_goes_back_to_an_older),
  };
  cases.at(arguments[1])();
}
