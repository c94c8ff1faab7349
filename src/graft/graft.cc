// A graft gives a linked library new versions of some of its objects, without linking it again.
//
// It does not ask which function was edited, since the optimiser may have inlined or folded that
// anywhere in the object. It closes every way into the old object instead:
//
//   - Each global function, and each inline function of which the linker may have kept this
//     object's copy, starts with a jump to its new self.
//   - Each global variable stays where it is, and gets its new initial value.
//   - The object's initialisers give way to the new ones, at the same place in the order.
//
// Nothing else can name what is local to an object. So all of that is dead, and is made anew, and
// no old code runs. Global addresses and strings stay the library's, so pointers compare as they
// did.
//
// The steps are these. A Baseline says where the library has the old objects' parts: from the
// objects of Bazel's link, or from a proof (proof.cc). Replacement compares old and new by their
// symbols, and finds the jumps and the values. The plan follows relocations from there, and takes
// each section that is reached and that the library lacks. This file gives those addresses in three
// new segments, and writes them with longer copies of the loader's and the unwinder's tables. The
// result is an ordinary library, with nothing to do at run time.
//
// Every graft starts from the untouched library, so edits do not pile up. Whatever could make the
// result differ from a link's is refused.

#include "graft/graft.h"

#include <cstdint>
#include <string>
#include <vector>

#include "binary/byte_edit.h"
#include "graft/graft_plan.h"
#include "graft/graft_tables.h"
#include "graft/graft_tail.h"

namespace jaxstack {
namespace {

// The image from which each thread gets its thread-local variables, where a graft adds to them or
// changes their values. The library's own keep their offsets, and new ones follow.
class ThreadBlock {
 public:
  // Gives the plan's new variables their offsets.
  ThreadBlock(const BaseLibrary& base, GraftPlan& plan);

  bool is_needed() const { return is_needed_; }
  std::uint64_t alignment() const { return alignment_; }
  // With the library's own values, and room for the pieces.
  std::string& image() { return image_; }
  // The library's own that still hold, from the start of the image.
  const std::vector<Elf64_Rela>& relocations() const { return relocations_; }

 private:
  bool is_needed_;
  std::uint64_t alignment_ = 1;
  std::string image_;
  std::vector<Elf64_Rela> relocations_;
};

ThreadBlock::ThreadBlock(const BaseLibrary& base, GraftPlan& plan)
    : is_needed_(std::any_of(plan.pieces.begin(), plan.pieces.end(),
                             [](const Piece& piece) { return piece.is_thread_local(); })) {
  if (!is_needed_) return;
  if (const Elf64_Phdr* old = base.elf().find_segment(PT_TLS)) {
    alignment_ = std::max<std::uint64_t>(old->p_align, 1);
    if (old->p_vaddr % alignment_ != 0) throw CannotGraft(refused::kOddThreadBlock);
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

constexpr std::uint64_t kStubBytes = 8;

// The new segments are aligned to a page, and so nothing in them can be to more.
std::uint64_t within_page(std::uint64_t alignment) {
  if (alignment > GraftTail::kPage) throw CannotGraft(refused::kOverAligned);
  return alignment;
}

// An instruction whose last four bytes say how far it is to `to`.
std::string branch(std::string opcode, std::uint64_t from, std::uint64_t to) {
  const std::int32_t distance = distance_between(from + opcode.size() + 4, to);
  return opcode += bytes_of<std::int32_t>({distance});
}

// The named functions and variables in the pieces, for debuggers and stack traces.
struct NewSymbols {
  std::string names;
  std::vector<std::tuple<std::size_t, const ObjectSymbol*, const Piece*>> entries;

  explicit NewSymbols(const GraftPlan& plan) {
    std::map<const ObjectFile*, std::vector<const Piece*>> by_section;
    for (const Piece& piece : plan.pieces) {
      if (piece.kind == Piece::Kind::frame || piece.kind == Piece::Kind::value ||
          piece.is_thread_local())
        continue;
      std::vector<const Piece*>& pieces = by_section[piece.object];
      pieces.resize(piece.object->sections().size());
      pieces[piece.section] = &piece;
    }
    // In the order of the plan, so that the same objects give the same bytes.
    for (const Piece& first : plan.pieces) {
      const auto pieces = by_section.extract(first.object);
      if (!pieces) continue;
      for (const ObjectSymbol& symbol : first.object->symbols()) {
        const Piece* piece = pieces.mapped()[symbol.section];
        if (piece == nullptr || !symbol.is_named() || symbol.type == STT_NOTYPE) continue;
        entries.emplace_back(names.size(), &symbol, piece);
        (names += symbol.name) += '\0';
      }
    }
  }
};

// Gives a plan its addresses, and writes it.
class GraftWriter {
 public:
  GraftWriter(Baseline& baseline, GraftPlan& plan)
      : baseline_(baseline),
        base_(baseline.library()),
        plan_(plan),
        symbols_(plan),
        thread_block_(base_, plan),
        tail_(base_.elf(), std::move(symbols_.names), thread_block_.is_needed()) {}

  std::vector<ByteEdit> write(const GraftOptions& options) {
    const std::size_t relocations = find_indirections() + thread_block_.relocations().size();
    // Old functions jump to these, whose places do not change from one edit to the next.
    const GraftTail::Room jumps = tail_.reserve(plan_.jumps.size() * kStubBytes, 16);
    for (auto& stub : stubs_) stub.second = tail_.reserve(kStubBytes).address;
    place(Piece::Kind::code);
    add_section(".jaxstack.text", SHF_EXECINSTR, jumps.address, Piece::Kind::code);

    tail_.open_segment(PF_R);
    std::uint64_t start = tail_.next_address();
    place(Piece::Kind::constant);
    place(Piece::Kind::frame);
    tail_.reserve(4, 4);  // An empty frame ends them.
    add_section(".jaxstack.rodata", 0, start, Piece::Kind::constant);
    tables_.emplace(base_, plan_, options.search_path, relocations, tail_);

    tail_.open_segment(PF_R | PF_W);
    start = tail_.next_address();
    for (auto& slot : slots_) slot.second = tail_.reserve(slot.first.first ? 16 : 8).address;
    place(Piece::Kind::data);
    add_section(".jaxstack.data", SHF_WRITE, start, Piece::Kind::data);
    if (thread_block_.is_needed()) place_thread_block();
    const std::size_t count = plan_.initializers ? plan_.initializers->size() : 0;
    const GraftTail::Room initializers = tail_.reserve(8 * count);
    tables_->reserve_dynamic_table();
    start = tail_.next_address();
    place(Piece::Kind::zeros);
    add_section(".jaxstack.bss", SHF_WRITE, start, Piece::Kind::zeros);

    if (plan_.initializers) {
      tables_->set_initializers(initializers);
      for (std::size_t i = 0; i < count; ++i)
        add_pointer(initializers.address + 8 * i, (*plan_.initializers)[i]);
    }
    write_indirections(jumps.address);
    write_pieces();
    if (thread_block_.is_needed()) tail_.write(thread_image_, std::move(thread_block_.image()));
    tables_->write(sections_);
    std::vector<ByteEdit> edits =
        tail_.finish(symbol_entries(), options.has_lines ? link_debug_sections(baseline_, plan_)
                                                         : std::map<std::string, std::string>());
    std::move(in_place_.begin(), in_place_.end(), std::back_inserter(edits));
    return in_file_order(std::move(edits));
  }

 private:
  // An entry of the offset table: whether it is the pair for a thread-local variable, and for what.
  using Slot = std::pair<bool, Target>;

  static std::optional<Slot> slot_of(const Reference& reference) {
    switch (reference.type) {
      case R_X86_64_GOTPCREL:
      case R_X86_64_GOTPCRELX:
      case R_X86_64_REX_GOTPCRELX:
        return Slot(false, reference.target);
      case R_X86_64_TLSGD:
        return Slot(true, reference.target);
      case R_X86_64_TLSLD:
        return Slot(true, {});
      case R_X86_64_PLT32:
        if (reference.target.dynamic != 0) return Slot(false, reference.target);
        [[fallthrough]];
      default:
        return std::nullopt;
    }
  }

  static std::uint64_t address_of(const Target& target) {
    return (target.piece == nullptr ? 0 : target.piece->address) + target.offset;
  }

  // Returns how many relocations the loader may get.
  std::size_t find_indirections() {
    std::size_t pointers = plan_.initializers ? plan_.initializers->size() : 0;
    for (const Piece& piece : plan_.pieces) {
      for (const Reference& reference : piece.references) {
        pointers += reference.type == R_X86_64_64 ? 1 : 0;
        const std::optional<Slot> slot = slot_of(reference);
        if (slot) slots_.try_emplace(*slot);
        if (slot && reference.type == R_X86_64_PLT32) stubs_.try_emplace(reference.target);
      }
    }
    return pointers + 2 * slots_.size();
  }

  void place(Piece::Kind kind) {
    for (Piece& piece : plan_.pieces) {
      if (piece.kind != kind) continue;
      const std::uint64_t alignment =
          kind == Piece::Kind::frame
              ? 1
              : within_page(piece.object->section(piece.section).sh_addralign);
      piece.address = (kind == Piece::Kind::zeros ? tail_.reserve_zeros(piece.size, alignment)
                                                  : tail_.reserve(piece.size, alignment))
                          .address;
    }
  }

  void place_thread_block() {
    const GraftTail::Room room =
        tail_.reserve(thread_block_.image().size(), within_page(thread_block_.alignment()));
    tail_.move_segment(PT_TLS, room, thread_block_.alignment());
    thread_image_ = room.address;
    for (Elf64_Rela relocation : thread_block_.relocations()) {
      relocation.r_offset += room.address;
      tables_->add_relocation(relocation);
    }
  }

  void add_section(const std::string& name, std::uint64_t flags, std::uint64_t start,
                   Piece::Kind kind) {
    sections_[kind] =
        tail_.add_section(name, kind == Piece::Kind::zeros ? SHT_NOBITS : SHT_PROGBITS, flags,
                          {start, tail_.next_address() - start});
  }

  void add_relocation(std::uint64_t address, std::uint32_t type, std::uint64_t symbol,
                      std::uint64_t addend) {
    tables_->add_relocation(
        {address, ELF64_R_INFO(symbol, type), static_cast<std::int64_t>(addend)});
  }

  void add_pointer(std::uint64_t address, const Reference& pointer) {
    const auto addend = static_cast<std::uint64_t>(pointer.addend);
    if (pointer.target.dynamic != 0) {
      add_relocation(address, R_X86_64_64, pointer.target.dynamic, addend);
    } else if (!pointer.target.is_null) {
      add_relocation(address, R_X86_64_RELATIVE, 0, address_of(pointer.target) + addend);
    }
  }

  void write_in_place(std::uint64_t address, std::string bytes) {
    // A variable of zeros has no bytes in the file.
    if (const auto offset = base_.elf().offset_of(address))
      in_place_.push_back({*offset, std::move(bytes)});
  }

  void write_indirections(std::uint64_t jump_table) {
    for (const auto& [address, target] : plan_.jumps) {
      write_in_place(address, branch("\xe9", address, jump_table));
      tail_.write(jump_table, branch("\xe9", jump_table, address_of(target)));
      jump_table += kStubBytes;
    }
    for (const auto& [target, address] : stubs_)
      tail_.write(address, branch("\xff\x25", address, slots_.at({false, target})));
    for (const auto& [slot, address] : slots_) {
      const auto& [is_thread_local, target] = slot;
      if (!is_thread_local) {
        add_pointer(address, {.target = target});
        continue;
      }
      add_relocation(address, R_X86_64_DTPMOD64, target.dynamic, 0);
      if (target.dynamic != 0) {
        add_relocation(address + 8, R_X86_64_DTPOFF64, target.dynamic, 0);
      } else {
        tail_.write(address + 8, bytes_of<std::uint64_t>({address_of(target)}));
      }
    }
  }

  void relocate(const Piece& piece, const Reference& reference, std::string& bytes) {
    const std::uint64_t place =
        (piece.is_thread_local() ? thread_image_ : 0) + piece.address + reference.offset;
    const auto addend = static_cast<std::uint64_t>(reference.addend);
    const Target& target = reference.target;
    const bool is_writable = piece.kind == Piece::Kind::data || piece.kind == Piece::Kind::value ||
                             piece.is_thread_local();
    if (reference.type == R_X86_64_64 && is_writable && (!target.is_null || addend == 0))
      return add_pointer(place, reference);
    std::int32_t field = 0;
    if (const std::optional<Slot> slot = slot_of(reference)) {
      field = distance_between(
          place,
          (reference.type == R_X86_64_PLT32 ? stubs_.at(target) : slots_.at(*slot)) + addend);
    } else if (reference.type == R_X86_64_PLT32 ||
               (reference.type == R_X86_64_PC32 && target.dynamic == 0 && !target.is_null)) {
      field = distance_between(place, address_of(target) + addend);
    } else if (reference.type == R_X86_64_DTPOFF32 && target.dynamic == 0) {
      field = distance_between(0, address_of(target) + addend);
    } else {
      throw CannotGraft(refused::kUnknownRelocation, piece.object->source_name(), reference.type);
    }
    bytes.replace(reference.offset, sizeof field, bytes_of<std::int32_t>({field}));
  }

  void write_pieces() {
    for (const Piece& piece : plan_.pieces) {
      if (piece.kind == Piece::Kind::zeros) continue;
      std::string bytes = piece.object->content(piece.section, piece.offset, piece.size);
      for (const Reference& reference : piece.references) relocate(piece, reference, bytes);
      if (piece.common_frame != nullptr) {
        bytes.replace(4, 4,
                      bytes_of<std::int32_t>(
                          {distance_between(piece.common_frame->address, piece.address + 4)}));
      }
      if (piece.kind == Piece::Kind::value) {
        write_in_place(piece.address, std::move(bytes));
      } else if (piece.is_thread_local()) {
        thread_block_.image().replace(piece.address, bytes.size(), bytes);
      } else {
        tail_.write(piece.address, std::move(bytes));
      }
    }
  }

  std::vector<Elf64_Sym> symbol_entries() const {
    std::vector<Elf64_Sym> entries;
    entries.reserve(symbols_.entries.size());
    for (const auto& [name, symbol, piece] : symbols_.entries) {
      entries.push_back({static_cast<std::uint32_t>(tail_.names_index() + name),
                         static_cast<unsigned char>(ELF64_ST_INFO(STB_LOCAL, symbol->type)),
                         STV_DEFAULT, sections_.at(piece->kind), piece->address + symbol->value,
                         symbol->size});
    }
    return entries;
  }

  Baseline& baseline_;
  const BaseLibrary& base_;
  GraftPlan& plan_;
  NewSymbols symbols_;
  ThreadBlock thread_block_;
  std::uint64_t thread_image_ = 0;
  GraftTail tail_;
  std::optional<GraftTables> tables_;
  std::map<Slot, std::uint64_t> slots_;
  std::map<Target, std::uint64_t> stubs_;  // For calls that the loader binds.
  std::map<Piece::Kind, std::uint16_t> sections_;
  std::vector<ByteEdit> in_place_;
};

}  // namespace

std::vector<ByteEdit> graft(Baseline& baseline, const GraftOptions& options) {
  const Replacement replacement(baseline);
  GraftPlan plan = plan_graft(baseline, replacement, options.merges_constants);
  return GraftWriter(baseline, plan).write(options);
}

}  // namespace jaxstack
