// An analysis for the terminal, for scripts and for a browser.
#pragma once

#include "tools/analyze/analysis.h"

namespace knap::tools {

std::string error_text(double error);
std::string harm_text(std::optional<double> harm);
std::string remedy_text(const AnalyzedLayer& layer);

std::string analysis_table(const Analysis& analysis);
std::string analysis_json(const Analysis& analysis);
// One HTML page that loads nothing else.
std::string analysis_page(const Analysis& analysis);

}  // namespace knap::tools
