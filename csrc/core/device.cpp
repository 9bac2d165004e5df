#include "core/device.h"

namespace tg {

const char* device_name(Device device) {
  static constexpr const char* kNames[] = {"cpu", "cuda", "meta"};
  return kNames[static_cast<int>(device)];
}

void append(std::string& text, Device device) { text += device_name(device); }

}  // namespace tg
