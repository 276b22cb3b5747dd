// Voxels, and where they lie.
#pragma once

#include <array>

#include "client/tensors.h"

namespace tenon::segment {

using namespace client;

template <class T>
using Triple = std::array<T, 3>;
using Vector = Triple<double>;

double length(const Vector& vector);
double dot(const Vector& a, const Vector& b);
Vector cross(const Vector& a, const Vector& b);
Vector difference(const Vector& a, const Vector& b);
Vector scaled(const Vector& vector, double factor);

// In millimetres, towards the right, the front and the head.
struct Placement {
  bool spans_volume() const;

  Triple<Vector> steps;  // along i, j and k
  Vector origin;
};

struct Grid {
  Triple<int64_t> sizes{1, 1, 1};  // i, j and k, like `spacing`
  Vector spacing{1, 1, 1};
  std::optional<Placement> placement{};
  // The millimetres in the file's unit of length.
  double unit = 1;
  // That of the file, in this machine's byte order, so that a result can keep all that it says.
  std::string nifti_header{};
};

struct Volume {
  static constexpr const char* kKind = "tn_volume";

  // Fails unless `others` is ([channels,] k, j, i).
  Volume with_voxels(const Tensor& others) const;
  int64_t channels() const { return get(tn_tensor_size, voxels, 0); }

  Tensor voxels;  // (channels, k, j, i)
  Grid grid;
  std::string name = "the volume";
};

Grid placed_grid(const Triple<int64_t>& sizes, const Placement& placement);
// Fails if the two run in different directions, or have the same sizes but lie in different places.
void require_aligned(const Volume& a, const Volume& b);
void require_same_grid(const Volume& a, const Volume& b);
Volume stacked(const std::vector<Volume>& volumes);
// By label.
std::vector<double> milliliters(const Volume& mask);

// A way to turn (channels, k, j, i), and to turn it back.
struct Axes {
  // `orientation` is "kji", "ijk", or where each new axis leads, such as "RAS".
  Axes(const std::string& orientation, const Volume& volume);
  static void check(const std::string& orientation);

  // The new axis d is the former axis order[d].
  void transpose(const Triple<int64_t>& order);
  // They give views, unless an axis is flipped.
  Tensor turn(const Tensor& voxels) const;
  Tensor turn_back(const Tensor& turned) const;

  Triple<int64_t> source{0, 1, 2};  // among (k, j, i)
  Triple<bool> is_flipped{};
  Vector spacing;
};

}  // namespace tenon::segment
