// What the launcher of this process, if there is one, has put in the environment.
#pragma once

#include <string>

namespace top::replicas {

struct Launch {
  int rank = 0;
  int least = 1;          ///< There are at least this many processes.
  bool has_peers = false; ///< There are several, or the launcher does not tell.
  std::string evidence;   ///< The variable that gives `least`, with its value.
};

Launch launch();

} // namespace top::replicas
