#pragma once

namespace myproject {

constexpr float kFactor = 2.0f;

}  // namespace myproject
