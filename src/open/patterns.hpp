#pragma once

#include <string>
#include <vector>

namespace sluice::detail {

/// The file that a name starts with, before any `:member`; or an empty string if there is none.
std::string file_of_name(const std::string& name);

/// Appends the names that `name` stands for: itself, unless no file has that name and it is a pattern, perhaps before
/// a `:member`. Numbers in the names are in numerical order. Throws `error` if nothing matches.
void expand_pattern(const std::string& name, std::vector<std::string>& names, std::vector<std::string>& notices);

/// Says so if a list has the files of a numbered series in another order, as a folder's listing or a sort of text has.
void note_disorder(const std::vector<std::string>& names, std::vector<std::string>& notices);

}  // namespace sluice::detail
