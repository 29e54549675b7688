// Takes the place of OpenMP.cpp in a single-threaded library.

#include "OpenMP.h"

using namespace mp;
using namespace mp::runtime;

const OpenMP *runtime::getOpenMP() { return nullptr; }
const OpenMP *runtime::getOpenMPForTeam() { return nullptr; }
