"""Checks the GPT-2 example against Hugging Face's model, and races it with llama.cpp.

accuracy    tokens, f32 logits and greedy text against transformers
perplexity  of f32, Q8_0 and Q4_0 on Query 31 of Newton's Opticks (1730, public domain), beside
            that of PyTorch with the same rounding
speed       prompt processing and generation against llama-bench, on the same .gguf file
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from measure import Failure, execute

TEXT = Path(__file__).with_name("opticks.txt")
FILES = ["config.json", "merges.txt", "model.safetensors", "vocab.json"]
PROMPT = "The meaning of a compiler is"
AWKWARD = "It's  naïve—we'll say ½ of 12,345 ٣ e\u0301 東京 🙂\t \n\n x<|endoftext|>'LL   "
LOGIT_TOKENS, GREEDY_TOKENS, WINDOW = 160, 48, 512
PROMPT_TOKENS, WRITTEN_TOKENS = 512, 128
PEERS = ["conda-forge", "native"]  # Builds of llama.cpp; see run_gpt2.sh.
TOLERANCE = 1e-3
TIMEOUT = 600


@dataclass
class Setup:
    bin: Path
    cache: Path
    folder: Path
    types: list[str]
    peers: list[str]
    threads: int
    rounds: int

    def probe(self, weights: Path, *words: object) -> list[str]:
        return [str(word) for word in (self.bin / "bench_gpt2", self.folder, weights, *words)]

    def weights(self, kind: str) -> Path:
        """A file that both programs read: toptool's arrays, with what llama.cpp wants added."""
        path = self.cache / f"gpt2-{self.folder.name}-{kind}.gguf"
        if path.exists():
            return path
        with tempfile.TemporaryDirectory(dir=self.cache) as temporary:
            plain, named = Path(temporary, "plain.gguf"), Path(temporary, "named.gguf")
            command = [self.bin / "toptool", "quantize", self.folder / "model.safetensors"]
            options = ["--type", "q8_0" if kind == "f32" else kind, "--transpose", "*.c_*.weight"]
            options += ["--keep", "*" if kind == "f32" else "*w[pt]e.weight"]
            execute([*map(str, command), *options, "-o", plain], TIMEOUT)
            write_for_llama(self.folder, plain, named, quantize_output=kind != "f32")
            named.rename(path)
        return path


def write_for_llama(folder: Path, source: Path, target: Path, quantize_output: bool) -> None:
    config = json.loads((folder / "config.json").read_text())
    vocabulary = json.loads((folder / "vocab.json").read_text())
    writer = gguf.GGUFWriter(target, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_merges((folder / "merges.txt").read_text().splitlines()[1:])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for tensor in gguf.GGUFReader(source).tensors:
        if tensor.name.endswith((".attn.bias", ".attn.masked_bias")):
            continue  # Causal masks.
        name = "transformer." + tensor.name.removeprefix("transformer.")
        name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        data, kind = tensor.data, tensor.tensor_type
        # The token embedding is also the output matrix, which does not survive four bits.
        if quantize_output and name == "token_embd.weight":
            kind = gguf.GGMLQuantizationType.Q8_0
            data = gguf.quantize(data, kind)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def accuracy(setup: Setup) -> bool:
    # These take seconds to import.
    import torch
    from transformers import GPT2LMHeadModel, GPT2Tokenizer

    torch.set_grad_enabled(False)
    model = GPT2LMHeadModel.from_pretrained(setup.folder).eval()
    tokenizer = GPT2Tokenizer.from_pretrained(setup.folder)
    weights = setup.folder / "model.safetensors"
    with tempfile.TemporaryDirectory() as temporary:
        text, saved = Path(temporary, "text"), Path(temporary, "logits.npy")
        text.write_text(TEXT.read_text() + AWKWARD)
        tokens = [int(word) for word in execute(setup.probe(weights, "tokens", text), 60).split()]
        same_tokens = tokens == tokenizer.encode(text.read_text(), verbose=False)
        execute(setup.probe(weights, "logits", text, LOGIT_TOKENS, saved), TIMEOUT)
        wanted = model(torch.tensor([tokens[:LOGIT_TOKENS]])).logits.numpy()
        error = float(np.abs(np.load(saved) - wanted.ravel()).max())

    prompt = torch.tensor([tokenizer.encode(PROMPT)])
    greedy = model.generate(prompt, max_new_tokens=GREEDY_TOKENS, do_sample=False)
    options = ["--model", str(setup.folder), "--tokens", str(GREEDY_TOKENS)]
    written = execute([setup.bin / "gpt2", *options, PROMPT], TIMEOUT).removesuffix("\n")
    same_text = written == tokenizer.decode(greedy[0], clean_up_tokenization_spaces=False)
    print(f"{len(tokens)} tokens: {'the same' if same_tokens else 'DIFFERENT'}")
    print(f"Logits after {LOGIT_TOKENS} tokens: at most {error:.1e} apart")
    print(f"Greedy text of {GREEDY_TOKENS} tokens: {'the same' if same_text else 'DIFFERENT'}")
    return same_tokens and same_text and error <= TOLERANCE


def rounded_alike(folder: Path, kind: str, windows: list[list[int]]) -> list[float]:
    """Perplexities of Hugging Face's model when the gguf package rounds what the example does.

    The second leaves the input of the last product unrounded, and the third its weights too.
    """
    import torch
    from transformers import GPT2LMHeadModel

    def rounded(x: torch.Tensor, name: str = "q8_0") -> torch.Tensor:
        blocks = gguf.GGMLQuantizationType[name.upper()]
        values = gguf.dequantize(gguf.quantize(x.contiguous().numpy(), blocks), blocks)
        return torch.from_numpy(values)

    torch.set_grad_enabled(False)
    model = GPT2LMHeadModel.from_pretrained(folder).eval().transformer
    exact = model.wte.weight.data
    output = model.wte.weight.data = rounded(exact)
    for name, layer in model.named_modules():
        if ".c_" in name:
            layer.weight.data = rounded(layer.weight.data.T, kind).T
            layer.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0]))
    tokens = torch.tensor(windows)
    states = model(tokens[:, :-1]).last_hidden_state

    def score(states: torch.Tensor, matrix: torch.Tensor) -> float:
        pairs = zip(states, tokens[:, 1:], strict=True)
        losses = [torch.nn.functional.cross_entropy(x @ matrix.T, wanted) for x, wanted in pairs]
        return float(torch.stack(losses).mean().exp())

    return [score(rounded(states), output), score(states, output), score(states, exact)]


def perplexity(setup: Setup) -> bool:
    words = execute(setup.probe(setup.folder / "model.safetensors", "tokens", TEXT), 60).split()
    starts = range(0, len(words) - WINDOW + 1, WINDOW)
    windows = [[int(word) for word in words[start : start + WINDOW]] for start in starts]
    print("| Weights | File | Top | PyTorch | Last input in f32 | Last product in f32 |")
    print("|---" * 6 + "|")
    for kind in setup.types:
        weights = setup.weights(kind)
        value = float(execute(setup.probe(weights, "perplexity", TEXT, WINDOW), TIMEOUT))
        others = [] if kind == "f32" else rounded_alike(setup.folder, kind, windows)
        cells = [kind, f"{weights.stat().st_size / 1e6:.0f} MB"]
        cells += [f"{each:.2f}" for each in (value, *others)]
        print(f"| {' | '.join(cells)} |", flush=True)
    return True


def llama_round(setup: Setup, weights: Path, peer: str) -> list[float]:
    """The better of llama.cpp's two forms of attention, for the prompt and for generation."""
    options = f"-p {PROMPT_TOKENS} -n {WRITTEN_TOKENS} -t {setup.threads} -fa 0,1 -r 1 -o json"
    command = [setup.cache / "llama/bin/llama-bench", "-m", weights, *options.split()]
    preload = [f"LD_PRELOAD={setup.cache}/ggml/src/libggml.so"] if peer == "native" else []
    rows = json.loads(execute(["env", *preload, *map(str, command)], TIMEOUT))
    return [max(row["avg_ts"] for row in rows if row[test]) for test in ("n_prompt", "n_gen")]


def race(setup: Setup, weights: Path) -> dict[str, list[list[float]]]:
    """Each contestant's two rates in each round. They take turns, as a machine's speed drifts."""
    rates: dict[str, list[list[float]]] = {name: [] for name in ["Top", *setup.peers]}
    command = setup.probe(weights, "speed", setup.threads, PROMPT_TOKENS, WRITTEN_TOKENS)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as top:
        assert top.stdin and top.stdout
        if not top.stdout.readline():
            raise Failure("bench_gpt2 did not start")
        for _ in range(setup.rounds):
            print(file=top.stdin, flush=True)
            rates["Top"].append([float(word) for word in top.stdout.readline().split()])
            for peer in setup.peers:
                rates[peer].append(llama_round(setup, weights, peer))
    return rates


def speed(setup: Setup) -> bool:
    print(f"Tokens a second on {setup.threads} threads, medians of {setup.rounds} rounds\n")
    print("| Weights | Task | Top |" + "".join(f" {peer} | Ratio |" for peer in setup.peers))
    print("|---" * (3 + 2 * len(setup.peers)) + "|")
    for kind in setup.types:
        rates = race(setup, setup.weights(kind))
        for column, task in enumerate((f"read {PROMPT_TOKENS}", f"write {WRITTEN_TOKENS}")):
            ours, *others = ([row[column] for row in rows] for rows in rates.values())
            cells = [kind, task, f"{median(ours):.0f}"]
            for theirs in others:
                ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
                cells.append(f"{median(theirs):.0f}")
                cells.append(f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
            print(f"| {' | '.join(cells)} |", flush=True)
    return True


def main() -> None:
    parts: dict[str, Callable[[Setup], bool]] = {
        part.__name__: part for part in (accuracy, perplexity, speed)
    }
    parser = argparse.ArgumentParser(
        prog="tools/dev bench-gpt2",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all three")
    parser.add_argument("--bin", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model", type=Path, help="a folder, instead of openai-community/gpt2")
    parser.add_argument("--types", default="f32,q8_0,q4_0", help="default: %(default)s")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="default: both")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    folder = given.model or Path(snapshot_download("openai-community/gpt2", allow_patterns=FILES))
    types = given.types.split(",")
    setup = Setup(
        given.bin, given.cache, folder.resolve(), types, given.peers, given.threads, given.rounds
    )
    try:
        results = [parts[name](setup) for name in given.parts or parts]
    except Failure as failure:
        sys.exit(str(failure))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
