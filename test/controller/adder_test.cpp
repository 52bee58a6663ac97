// Cases for the adder's header. The argument names the one to run.

#include "localfit_ros/adder.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <thread>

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

  Efforts run(double seconds) {
    Efforts command;
    for (long cycle = 0; cycle < std::lround(seconds / kPeriod); ++cycle) {
      command = adder.update(upstream, now += kPeriod, kPeriod);
    }
    return command;
  }

  Adder adder;
  Efforts upstream{20, -20};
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
      loop.send(kJoints, {any(), any()}, "N m", any());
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
