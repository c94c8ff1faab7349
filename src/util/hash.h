#pragma once

#include <openssl/sha.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "util/file.h"

namespace jaxstack {

// Digests are lower-case hexadecimal everywhere.
class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  std::string finish();

 private:
  SHA256_CTX context_{};
};

std::string sha256(std::string_view bytes);
std::string sha256_of(const File& file);
std::string crc64_of(const File& file);

// The SHA-1 name that git gives a blob with this content.
std::string git_blob_id(std::string_view bytes);
std::string git_blob_id(const File& file);

// Hands over the file piece by piece, in constant memory.
void read_in_pieces(const File& file,
                    const std::function<void(std::uint64_t offset, std::string& piece)>& consume);

// Between hexadecimal and the unpadded URL-safe base64 of a SHA-256; "" for anything else.
std::string digest_to_base64(std::string_view hex);
std::string digest_from_base64(std::string_view base64);

}  // namespace jaxstack
