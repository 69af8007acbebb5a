#pragma once

#include <CLI/CLI.hpp>

#include "tools/common/arguments.h"
#include "tools/common/console.h"

namespace knap::tools {

// Parses the command line, which runs the app's callbacks, and gives the exit status.
inline int parse_and_run(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", KNAPPER_VERSION);
  try {
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    print_message(std::string("error: ") + error.what() +
                  (messages_are_json() ? "" : "; see --help"));
  } catch (const UsageError& error) {
    print_message(std::string("error: ") + error.what());
  }
  return kWrongUsage;
}

}  // namespace knap::tools
