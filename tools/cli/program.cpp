#include "cli/program.hpp"

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/parse.hpp"

namespace sluice::cli {
namespace {

constexpr int failed = 1;
constexpr int wrong_usage = 2;

int dispatch(const std::vector<std::string>& words, team& crew, const signals& received) {
  request asked;
  crew.together([&] { asked = parse(words, crew.splits()); });
  if (!asked.answer.empty()) {
    if (crew.leads()) print(asked.answer);
    return 0;
  }
  switch (asked.command) {
    case command::run: return run(asked, crew, received);
    case command::explain: explain(asked, received); break;
    case command::tune: tune(asked, received); break;
    case command::devices: list_devices(); break;
  }
  return 0;
}

}  // namespace

int run_program(const std::vector<std::string>& words, team& crew, const signals& received) {
  const auto give_up = [&](const std::string& why, int status) {
    if (crew.leads()) say(why);
    return received.exit_status() != 0 ? received.exit_status() : status;
  };
  try {
    return dispatch(words, crew, received);
  } catch (const cancelled&) {
    return give_up("interrupted; no file was written", failed);
  } catch (const usage_error& refusal) {
    return give_up(std::string("error: ") + refusal.what(), wrong_usage);
  } catch (const std::bad_alloc&) {
    return give_up("error: out of memory", failed);
  } catch (const std::exception& failure) {
    return give_up(std::string("error: ") + failure.what(), failed);
  }
}

}  // namespace sluice::cli
