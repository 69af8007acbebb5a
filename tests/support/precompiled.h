// What nearly every test reads. Tests still include what they use.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "cmake/precompiled.h"
