"""Runs vLLM's own scheduler and cache manager in virtual time. No model runs: a formula gives each step's time.

The argument is a folder with a model's config.json. The input is a JSON object with a pod's "model" of speeds, its
"requests" and their "blockSize". The output is a JSON list of each request's times and cached tokens.
"""

import json
import sys
from collections import deque

import torch
from vllm.engine.arg_utils import EngineArgs
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import sha256
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVCacheConfig, KVCacheGroupSpec
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

BLOCK_SIZE = 16


def scheduler_for(model):
    config = EngineArgs(
        model=sys.argv[1],
        skip_tokenizer_init=True,
        block_size=BLOCK_SIZE,
        enable_prefix_caching=True,
        max_model_len=model["cacheTokens"],
        max_num_seqs=model["maxRunning"],
        max_num_batched_tokens=model["prefillTokensPerStep"],
    ).create_engine_config()
    # The CPU's platform turns this off. On a GPU it is the default.
    config.scheduler_config.async_scheduling = model["asyncScheduling"]
    # vLLM keeps one block unused.
    config.cache_config.num_gpu_blocks = blocks = model["cacheTokens"] // BLOCK_SIZE + 1
    layer = FullAttentionSpec(block_size=BLOCK_SIZE, num_kv_heads=1, head_size=1, dtype=torch.float32)
    cache = KVCacheConfig(blocks, [], [KVCacheGroupSpec(["layer"], layer)])
    scheduler = config.scheduler_config.get_scheduler_cls()
    return scheduler(config, cache, StructuredOutputManager(config), BLOCK_SIZE), config.max_concurrent_batches


def request_for(name, traced, block_size):
    tokens = [block for block in traced["blocks"] for _ in range(block_size)]
    # The end that fills no block of the trace is shared with nothing.
    tokens += [-1 - int(name)] * (traced["promptTokens"] - len(tokens))
    reply = SamplingParams(max_tokens=traced["outputTokens"], ignore_eos=True)
    return Request(name, tokens, reply, None, block_hasher=get_request_block_hasher(BLOCK_SIZE, sha256))


def execute(batch, scheduler, model):
    """Returns the batch's time and its tokens."""
    duration, sampled = model["stepMs"], []
    for name, count in batch.num_scheduled_tokens.items():
        request = scheduler.requests[name]
        end = request.num_computed_tokens
        duration += model["stepMsPerSequence"]
        if count == 1 and end > request.num_prompt_tokens:
            duration += model["stepMsPerContextToken"] * end
        else:
            attention = (end - count / 2) / model["prefillHalvingTokens"]
            duration += 1000 * count * (1 + attention) / model["prefillTokensPerSecond"]
        sampled.append([] if request.is_prefill_chunk else [0])
    names = list(batch.num_scheduled_tokens)
    return duration if names else 0, ModelRunnerOutput(names, {name: i for i, name in enumerate(names)}, sampled)


def serve(model, requests, blockSize):
    """The engine core's loop: fill the queue of batches, then wait for the oldest."""
    scheduler, depth = scheduler_for(model)
    arriving, batches, times = deque(enumerate(requests)), deque(), {}
    now = free_at = 0
    while arriving or batches or scheduler.has_requests():
        if not batches and not scheduler.has_requests():
            now = max(now, arriving[0][1]["at"])
        while arriving and arriving[0][1]["at"] <= now:
            index, traced = arriving.popleft()
            scheduler.add_request(request_for(str(index), traced, blockSize))
        if scheduler.has_requests():
            batch = scheduler.schedule()
            duration, output = execute(batch, scheduler, model)
            free_at = max(free_at, now) + duration
            batches.append((free_at, batch, output))
            if len(batches) < depth and scheduler.has_requests():
                continue
        done_at, batch, output = batches.popleft()
        now = max(now, done_at)
        for client in scheduler.update_from_output(batch, output).values():
            for each in client.outputs:
                traced = requests[int(each.request_id)]
                elapsed = now - traced["at"]
                if each.request_id not in times:
                    cached = each.prefill_stats.num_cached_tokens
                    times[each.request_id] = {"ttftMs": elapsed, "cachedTokens": cached}
                times[each.request_id]["totalMs"] = elapsed
    return [times[str(index)] for index in range(len(requests))]


init_none_hash(sha256)
json.dump(serve(**json.load(sys.stdin)), sys.stdout)
