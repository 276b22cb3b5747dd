
#include <algorithm>
#include <thread>

#include "commands.h"
#include "os/console.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

Report execute(const Arguments& arguments, Staging& staging) {
  switch (arguments.command) {
    case Arguments::Command::kInspect: return inspect(arguments);
    case Arguments::Command::kRun: return run(arguments, staging);
    case Arguments::Command::kBench: return bench(arguments);
    case Arguments::Command::kConvert: return convert(arguments, staging);
    case Arguments::Command::kSegment: return segment(arguments, staging);
    default: return info();
  }
}

// A batch goes on past a bad case, and fails at its end.
bool has_failed(const Report& report) {
  const auto* const batch = std::get_if<SegmentReport>(&report);
  return batch &&
         std::ranges::any_of(batch->cases, [](const auto& scan) { return !scan.error.empty(); });
}

// Lets the signal's thread end the process, if it was first to end the staging.
void yield_unless(bool was_first) {
  while (!was_first) std::this_thread::sleep_for(std::chrono::seconds(1));
}

int give_up(Staging& staging, std::string_view message, int status) {
  yield_unless(staging.undo());
  print_failure(message);
  return status;
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  using namespace tenon::cli;
  // It is never destroyed, since a signal can come at any time.
  static Staging& staging = *new Staging;
  try {
    const std::vector<std::string> words = tenon::os::start_command(argc, argv);
    tenon::os::on_interrupt([] {
      const bool was_first = staging.undo();
      if (was_first) print_failure("interrupted");
      return was_first;
    });
    const Arguments arguments = parse_arguments(words);
    if (arguments.command == Arguments::Command::kHelp) {
      print_result(arguments.help);
      return 0;
    }
    if (arguments.command >= Arguments::Command::kTokenize) {
      print_result(run_task(arguments));
      yield_unless(staging.keep());
      return 0;
    }
    const Report report = execute(arguments, staging);
    const std::string result = arguments.json ? to_json(report) : to_tables(report);
    staging.publish();
    print_result(result);
    yield_unless(staging.keep());
    return has_failed(report) ? 1 : 0;
  } catch (const WrongUsage& wrong) {
    return give_up(staging, std::string(wrong.what()) + " (see tenon --help)", 2);
  } catch (const std::bad_alloc&) {
    return give_up(staging, "out of memory", 1);
  } catch (const std::exception& failure) {
    return give_up(staging, failure.what(), 1);
  }
}
