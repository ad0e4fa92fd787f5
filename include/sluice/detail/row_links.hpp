#pragma once

// How the stages around a transform join one kernel, without their types. Each keeps its plain form, which the CPU runs
// and checkpoints know. It also gets a link, by which a later stage's kernel can compute its rows, and from a transform
// on a fused form, which computes the links before it. The planner chooses between the forms.

#include "sluice/detail/stage_input.hpp"
#include "sluice/kernels/rows.hpp"

namespace sluice::detail {

/// A link's type in kernels/rows.hpp. nvcc's are told apart by an address, and NVRTC's have source.
struct row_type {
  const void* tag = nullptr;
  std::size_t bytes = 0;  ///< Zero to have it measured.
  std::string name;
  std::string definitions;
};

/// What a link's input takes from the link before it.
struct earlier_rows {
  std::shared_ptr<const row_link> link;  ///< Null if that signal is read from memory in any case.
  std::size_t operand = 0;
  std::size_t bytes = sizeof(no_rows);  ///< Of its type.
  row_crop crop;  ///< Empty unless it reads a part of each row, which only a reduction over the bins can.
};

/// Frames that start every `hop` items. Each row is the weighted sum of `pieces` consecutive frames, if it has weights,
/// which are the stage's last operand.
struct frame_form {
  std::size_t hop = 0;
  std::size_t pieces = 0;
};

struct row_link {
  row_type type;
  bound_input from;
  std::size_t operands = 0;  ///< Of its stage.
  earlier_rows earlier;
  std::optional<frame_form> frames;

  std::size_t row_values = 0;
  std::size_t length = 1;  ///< Of the chain up to here, in links.
  bool reads_position = false;
  // Of the chain's latest transform, if it has one.
  row_layout layout = row_layout::none;
  unsigned points = 0;
  std::size_t links_after_transform = 0;

  /// Appends the chain's `row_source` to an empty parameter, for a call of the stage's fused form.
  void append_source(const call& arguments, kernel_parameter& to) const;
  /// Of each row, after any crop.
  [[nodiscard]] std::size_t kept_values() const { return earlier.crop.count != 0 ? earlier.crop.count : row_values; }
  /// Which kernel of a list is for this chain.
  [[nodiscard]] row_kernel kernel() const { return transform_block{points}.is_longest() ? longest_rows : usual_rows; }
};

using link_pointer = std::shared_ptr<const row_link>;

/// Whether the signal has a link, and another may follow it.
bool can_follow(const wire& signal);

/// The link of the first of the operands that are `linked`. It is null unless all of those are one signal, which has a
/// link of that type and lies as the input does. All of the input's operands must step evenly through each so many
/// `even_values`, which by default are its last axis.
earlier_rows find_earlier_rows(const stage_input& input, const std::vector<bool>& linked, const row_type& expected,
                               std::optional<std::size_t> even_values = {});

/// The same stage of frames, or the front of a filter bank, with a link if it can have one.
wire link_frames(const wire& made, const stage_input& input, std::size_t pieces, row_type type);

// These give null for what no kernel can join.

link_pointer link_map(const stage_input& input, const earlier_rows& earlier, row_type type);
/// `length` counts a row's samples.
link_pointer link_transform(const stage_input& stored, transform_kind kind, std::size_t length, earlier_rows earlier,
                            row_type type);

/// A link, and the kernels that end its chain in a stage.
struct row_kernels {
  link_pointer link;
  gpu_code kernels;

  /// Whether there is a fused form to make.
  explicit operator bool() const { return kernels && link && link->points != 0; }
};

/// The same stage with a link. With kernels from `store_rows_kernels` it also gets a fused form.
wire with_link(const wire& made, const row_kernels& rows);
/// The same stage with a fused form, whose entry is `run`. `complete` makes any other change to that form.
wire with_fused_form(const wire& made, const row_kernels& rows, const entry& run,
                     const std::function<void(stage&)>& complete);

}  // namespace sluice::detail
