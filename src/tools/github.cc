#include "tools/github.h"

#include <ctime>

#include "util/interrupt.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

constexpr int kApiAttempts = 4;

std::string api_problem(const Json& body) {
  Strings parts;
  if (!body.is_object()) return "";
  if (body.contains("message") && body.at("message").is_string())
    parts.push_back(body.at("message"));
  for (const Json& error : body.value("errors", Json::array()))
    parts.push_back(error.is_object() ? error.value("message", error.dump()) : error.dump());
  return join(parts, ": ");
}

}  // namespace

std::optional<RepositoryName> RepositoryName::of_url(const std::string& url) {
  const std::size_t scheme = url.find("://");
  if (url.starts_with("file:") || (scheme == std::string::npos && url.find(':') >= url.find('/')))
    return std::nullopt;
  std::string rest = url.substr(scheme == std::string::npos ? 0 : scheme + 3);
  rest.erase(0, rest.rfind('@') + 1);
  const Strings parts = split(rest, ":/");
  if (parts.size() < 3) return std::nullopt;
  const std::string& last = parts.back();
  return RepositoryName{parts[0], parts[parts.size() - 2],
                        last.substr(0, last.size() - (last.ends_with(".git") ? 4 : 0))};
}

GitHub::Reply GitHub::send_once(const std::string& method, const std::string& path,
                                const Json& body) const {
  if (!runner_.variables().find_program("gh"))
    throw usage_error("gh is not on PATH", "install GitHub's command-line tool, or pass --no-pr");
  const ScratchFolder scratch;
  Strings argv = {
      "gh",
      "api",
      "--include",
      "--method",
      method,
      "--hostname",
      repository_.host,
      path == "graphql" ? path : "repos/" + repository_.slug() + (path.empty() ? "" : "/" + path)};
  if (!body.is_null()) {
    write_file(scratch.path() / "body.json", to_line(body));
    append(argv, {"--input", scratch.path() / "body.json"});
  }
  // gh's debugging would print headers, and forced colour would spoil the JSON.
  const Outcome outcome = runner_.query(
      {argv, {}, {{"GH_DEBUG", ""}, {"DEBUG", ""}, {"CLICOLOR_FORCE", ""}, {"GH_FORCE_TTY", ""}}});
  constexpr int kNotLoggedIn = 4;
  if (!outcome.out.starts_with("HTTP/"))
    return {.status = outcome.status == kNotLoggedIn ? 401 : 0, .problem = trim(outcome.err)};
  const std::string text = replace_all(outcome.out, "\r\n", "\n");
  const std::size_t end = std::min(text.find("\n\n"), text.size());
  const Strings lines = split(text.substr(0, end), "\n");
  Reply reply = {std::atoi(lines[0].c_str() + lines[0].find(' ') + 1),
                 {},
                 Json::parse(text.substr(end), nullptr, false)};
  for (const std::string& line : lines)
    reply.headers[lower(line.substr(0, line.find(':')))] = trim(line.substr(line.find(':') + 1));
  // GraphQL reports its errors with status 200.
  if (!outcome.ok() || reply.body.is_discarded())
    reply.problem = api_problem(reply.body).empty() ? trim(lines[0] + " " + outcome.err)
                                                    : api_problem(reply.body);
  return reply;
}

GitHub::Reply GitHub::send(const std::string& method, const std::string& path, const Json& body,
                           bool may_repeat) const {
  for (int attempt = 1;; ++attempt) {
    Reply reply = send_once(method, path, body);
    const bool is_refused = reply.status == 403 || reply.status == 429;
    long seconds = reply.is_transient() && may_repeat ? 1L << (attempt - 1) : -1;
    // In the order that GitHub's documentation gives.
    if (is_refused && reply.headers.contains("retry-after")) {
      seconds = std::atol(reply.headers["retry-after"].c_str());
    } else if (is_refused && reply.headers["x-ratelimit-remaining"] == "0") {
      seconds = std::max(
          1L, std::atol(reply.headers["x-ratelimit-reset"].c_str()) - std::time(nullptr) + 1);
    } else if (is_refused && contains(lower(reply.problem), "rate limit")) {
      seconds = 60;
    }
    constexpr long kLongestWait = 120;
    if (seconds > kLongestWait) {
      throw Error(fmt::format("GitHub's rate limit lasts another {} minutes: {}", seconds / 60,
                              reply.problem),
                  "run the command again then; it repeats nothing");
    }
    if (seconds < 0 || attempt == kApiAttempts) return reply;
    runner_.console().note(fmt::format("GitHub: {}; trying again in {} s", reply.problem, seconds));
    pause_for(seconds);
  }
}

Error GitHub::refusal(const std::string& method, const std::string& path,
                      const Reply& reply) const {
  return Error(fmt::format("GitHub did not {} {}/{}: {}{}", method, repository_.slug(),
                           path.substr(0, path.find('?')), reply.problem,
                           reply.status == 0 ? "" : fmt::format(" (HTTP {})", reply.status)),
               reply.status == 401 ? "run `gh auth login`, or set GH_TOKEN"
               : reply.status == 403 || reply.status == 404
                   ? "check the name, and that the token may write to the repository's contents "
                     "and pull requests"
                   : "run the command again when that is mended; it repeats nothing");
}

Json GitHub::change(const std::string& method, const std::string& path, const Json& body) const {
  const Reply reply = send(method, path, body, true);
  if (!reply.ok()) throw refusal(method, path, reply);
  return reply.body;
}

Json GitHub::get(const std::string& path) const { return change("GET", path, nullptr); }

Json GitHub::get_if_served(const std::string& path) const {
  const Reply reply = send("GET", path, nullptr, true);
  if (reply.status == 403 || reply.status == 404) return nullptr;
  if (!reply.ok()) throw refusal("GET", path, reply);
  return reply.body;
}

Json GitHub::find(const std::string& path, const std::function<bool(const Json&)>& is_wanted,
                  const std::string& key) const {
  for (int page = 1;; ++page) {
    Reply reply = send(
        "GET", fmt::format("{}{}per_page=100&page={}", path, contains(path, "?") ? "&" : "?", page),
        nullptr, true);
    if (!reply.ok()) throw refusal("GET", path, reply);
    for (const Json& item : key.empty() ? reply.body : reply.body.at(key)) {
      if (is_wanted(item)) return item;
    }
    if (!contains(reply.headers["link"], "rel=\"next\"")) return nullptr;
  }
}

Json GitHub::ensure(const std::function<Json()>& lookup, const std::string& create_path,
                    const Json& created, const std::function<std::string(const Json&)>& update_path,
                    const Json& updated) const {
  for (int attempt = 1;; ++attempt) {
    Json found = lookup();
    if (runner_.skips(fmt::format("{} {}/{}", found.is_null() ? "POST" : "PATCH",
                                  repository_.slug(),
                                  found.is_null() ? create_path : update_path(found)))) {
      return nullptr;
    }
    if (!found.is_null()) {
      Json wanted = found;
      wanted.update(updated);
      return wanted == found ? found : change("PATCH", update_path(found), updated);
    }
    const Reply reply = send("POST", create_path, created, false);
    if (reply.ok()) return reply.body;
    // With 422, another run has just made it.
    const bool may_exist =
        reply.is_transient() || (reply.status == 422 && contains(reply.problem, "already exists"));
    if (!may_exist || attempt == kApiAttempts) throw refusal("POST", create_path, reply);
    pause_for(1L << (attempt - 1));
  }
}

Json GitHub::ensure_pull_request(const std::string& branch, const std::string& base,
                                 const std::string& title, const std::string& body) const {
  const std::string open =
      fmt::format("pulls?state=open&head={}&base={}",
                  percent_encode(repository_.owner + ":" + branch), percent_encode(base));
  return ensure(
      [&] {
        return find(open, [&](const Json& pull) { return pull.at("head").at("ref") == branch; });
      },
      "pulls", {{"head", branch}, {"base", base}, {"title", title}, {"body", body}},
      [](const Json& pull) { return "pulls/" + pull.at("number").dump(); },
      {{"title", title}, {"body", body}});
}

std::string GitHub::enable_auto_merge(const std::string& node_id, const std::string& head) const {
  const Json request = {{"query",
                         "mutation($id: ID!, $head: GitObjectID!) { enablePullRequestAutoMerge("
                         "input: {pullRequestId: $id, expectedHeadOid: $head, mergeMethod: MERGE}) "
                         "{ clientMutationId } }"},
                        {"variables", {{"id", node_id}, {"head", head}}}};
  const Reply reply = send("POST", "graphql", request, true);
  return reply.ok() ? "" : reply.problem;
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                          contains("-._~", {&c, 1}) || contains(kept, {&c, 1});
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

std::string markdown_block(const Strings& lines) {
  // A body may have 65,536 characters, and has a few blocks.
  constexpr std::size_t kMostBytes = 15'000;
  std::string block = "\n\n";
  for (const std::string& line : split(join(lines, "\n"), "\r\n")) {
    if (block.size() + line.size() > kMostBytes) return block + "    [...]\n\n";
    block += "    " + line + "\n";
  }
  return block + "\n";
}

}  // namespace jaxstack
