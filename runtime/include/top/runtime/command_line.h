// What `--input` and `--output` mean, for every tool that runs a program.
#pragma once

#include <top/read_options.h>
#include <top/signature.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace top {

/// Applies `with_rank` to each word, so that the ranks of one `mpirun` can name different files.
void put_rank_in(std::span<char*> words);
/// True if a launcher has started this process beside others.
bool has_peers();
/// The first replica's `value` once collectives are in use, so that all repeat a call as often.
double first_replicas(double value);

/// The arguments that the words give, checked against `signature`. A word is an array file, `-` or
/// a literal, with an optional `name=` before it. docs/files.md has the rules of matching.
std::vector<Buffer> read_inputs(const Signature& signature, std::span<const std::string> words,
                                const ReadOptions& options = {});

/// Each array in the device's own memory.
std::vector<Buffer> move_all(std::vector<Buffer> arrays, Device device);

/// Throws if `write_outputs` cannot succeed, so that a long run need not be lost.
void check_output(const Signature& signature, const std::filesystem::path& path);
/// Writes the results as `arr_0`, `arr_1` and so on, or prints them if `path` is empty.
void write_outputs(const Signature& signature, std::span<const Buffer> results,
                   const std::filesystem::path& path);

/// Answers one client of a remote device on standard input and output, until it hangs up.
void serve();

} // namespace top
