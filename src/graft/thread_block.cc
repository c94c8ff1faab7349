#include "graft/thread_block.h"

#include "binary/byte_edit.h"

namespace jaxstack {

ThreadBlock::ThreadBlock(const BaseLibrary& base, GraftPlan& plan)
    : is_needed_(std::any_of(plan.pieces.begin(), plan.pieces.end(),
                             [](const Piece& piece) { return piece.is_thread_local(); })) {
  if (!is_needed_) return;
  if (const Elf64_Phdr* old = base.elf().find_segment(PT_TLS)) {
    alignment_ = std::max<std::uint64_t>(old->p_align, 1);
    if (old->p_vaddr % alignment_ != 0)
      throw CannotGraft("its thread-local variables are not of a known shape");
    image_ = base.file().text(old->p_offset, old->p_filesz);
    image_.resize(old->p_memsz);
    relocations_ = base.relocations_between(old->p_vaddr, old->p_vaddr + old->p_filesz);
    for (Elf64_Rela& relocation : relocations_) relocation.r_offset -= old->p_vaddr;
  }
  for (Piece& piece : plan.pieces) {
    if (piece.kind == Piece::Kind::thread_value) {
      std::erase_if(relocations_, [&](const Elf64_Rela& relocation) {
        return relocation.r_offset - piece.address < piece.size;
      });
    } else if (piece.kind == Piece::Kind::thread_data) {
      const std::uint64_t alignment = piece.object->section(piece.section).sh_addralign;
      alignment_ = std::max(alignment_, alignment);
      piece.address = round_up(image_.size(), alignment);
      image_.resize(piece.address + piece.size);
    }
  }
}

}  // namespace jaxstack
