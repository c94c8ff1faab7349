#include "hot/background.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "hot/library_maker.h"
#include "hot/quick_compile.h"

namespace jaxstack {
namespace {

void start_hot_work(const Runner& runner, const HotFolders& folders, const Json& work) {
  fs::create_directories(folders.root());
  const File input(memfd_create("work", MFD_CLOEXEC), "a file in memory");
  input.write_at(0, to_line(work));
  runner.detach({{"/proc/self/exe", kHotWorkFlag}, "/"}, input, hold_in_use(folders.root()));
}

// Waits until no other process makes headers, since each takes a gigabyte of memory for XLA.
// Nothing if one already waits for the same job: it will read the newest specimen when its turn
// comes. On a busy machine, every edit would otherwise leave another process in the queue.
std::optional<FileLock> take_turn(const Runner& runner, const fs::path& headers,
                                  const fs::path& specimen) {
  const std::optional<FileLock> place = FileLock::if_free(specimen / "waiting.lock");
  if (!place) return std::nullopt;
  return FileLock(headers.parent_path() / "headers.lock", runner.console());
}

void make_headers(const Runner& runner, const Json& work) {
  constexpr int kLowestPriority = 19;
  setpriority(PRIO_PROCESS, 0, kLowestPriority);
  // Where the kernel shares the cores out among sessions, only the session's priority counts.
  std::ofstream("/proc/self/autogroup") << kLowestPriority;
  const fs::path headers = work.at("headers");
  const fs::path specimens = work.at("specimens");
  const CompileJob job = work.at("job");
  const std::optional<FileLock> turn = take_turn(runner, headers, specimens / job.key());
  if (!turn) return;
  constexpr std::size_t kMostNeighbours = 200;
  std::vector<fs::path> neighbours = glob_paths(work.at("neighbours"));
  neighbours.resize(std::min(neighbours.size(), kMostNeighbours));
  std::erase_if(neighbours,
                [&](const fs::path& file) { return contains(read_file(file), " " + job.source); });
  QuickCompiler(runner, job, headers, specimens).prepare(neighbours, work.at("most_bytes"));
}

void prepare_grafts(const Json& work) {
  // The refresh that asked is about to end, or to become the user's program.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  for (const Json& each : work.value("spares", Json::array())) {
    const GraftFolder folder(each.at(0).get<std::string>(), each.at(1).get<std::string>());
    const FileLock lock = folder.lock();
    folder.ensure_spare();
  }
  for (const Json& each : work.value("libraries", Json::array())) {
    LinkJob job = {{each.at("root").get<std::string>(), each.at("finished")},
                   {},
                   {each.at("options").get<Strings>(), {}}};
    job.step.output = each.at("output");
    job.step.objects = each.at("objects").get<Strings>();
    job.folder = each.at("folder").get<std::string>();
    prepare_graft(job);
  }
}

}  // namespace

void make_headers_later(const Runner& runner, const Workspace& workspace, const CompileJob& job,
                        const std::string& neighbours) {
  const HotFolders folders(workspace);
  const std::int64_t megabytes = workspace.settings.hot.header_megabytes;
  if (megabytes == 0 ||
      QuickCompiler(runner, job, folders.headers(), folders.specimens()).is_prepared())
    return;
  start_hot_work(runner, folders,
                 {{"job", job},
                  {"neighbours", neighbours},
                  {"headers", folders.headers()},
                  {"specimens", folders.specimens()},
                  {"most_bytes", megabytes * 1'000'000}});
}

void prepare_grafts_later(const Runner& runner, const HotFolders& folders,
                          const std::vector<const LinkJob*>& jobs) {
  Json libraries = Json::array();
  for (const LinkJob* job : jobs) {
    Strings options = job->action.arguments;
    libraries.push_back({{"root", job->outputs.execution_root},
                         {"finished", job->outputs.finished},
                         {"options", options},
                         {"output", job->step.output},
                         {"objects", job->step.objects},
                         {"folder", job->folder}});
  }
  if (!jobs.empty()) start_hot_work(runner, folders, {{"libraries", libraries}});
}

void make_spares_later(const Runner& runner, const HotFolders& folders,
                       const std::vector<const GraftFolder*>& spent) {
  Json spares = Json::array();
  for (const GraftFolder* folder : spent)
    spares.push_back(Json::array({folder->library(), folder->path()}));
  if (!spent.empty()) start_hot_work(runner, folders, {{"spares", spares}});
}

Command early_compile_command(const Workspace& workspace, const Strings& files) {
  const HotFolders folders(workspace);
  Command command = {{"/proc/self/exe", kHotWorkFlag, folders.headers(), folders.specimens()}};
  append(command.argv, files);
  return command;
}

Exit run_hot_work(const Strings& arguments) {
  if (arguments.size() > 2) {
    // The refresh meets the same trouble, and reports it.
    close(STDERR_FILENO);
    Console::reserve_standard_streams();
    QuickCompiler::compile_ahead(Runner(Console(Verbosity::quiet)), arguments[0], arguments[1],
                                 {arguments.begin() + 2, arguments.end()});
    return Exit::done;
  }
  const Json work = Json::parse(read_file("/proc/self/fd/0"));
  if (work.contains("headers")) {
    make_headers(Runner(Console(Verbosity::quiet)), work);
  } else {
    prepare_grafts(work);
  }
  return Exit::done;
}

}  // namespace jaxstack
