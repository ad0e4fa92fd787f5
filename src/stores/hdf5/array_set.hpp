#pragma once

#include "stores/hdf5/dataset.hpp"

namespace sluice::hdf5::detail {

/// Opens the arrays of a file and of those that it refers to. It needs the `library_lock`, and outlives the arrays.
class array_set {
 public:
  explicit array_set(const std::string& file_name) : files(file_name) {}

  /// The dataset at a path of the first file. Its title names the file that holds it.
  [[nodiscard]] object dataset_at(const std::string& path);
  /// One dataset, or several that are joined along their first axis. A single chunked one is read along `axis`.
  [[nodiscard]] std::shared_ptr<array> open(const std::vector<std::string>& paths, const std::string& field = {},
                                            int axis = 0);

  file_set files;

 private:
  std::shared_ptr<array> open_one(const object& stored, const value_request& wanted, dataset::placement where,
                                  unsigned depth);

  open_datasets opened_;
  std::map<std::tuple<std::filesystem::path, std::string, io::sample_type>, std::shared_ptr<array>> sources_;
};

}  // namespace sluice::hdf5::detail
