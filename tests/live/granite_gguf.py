"""Converts a dense Granite 4 from safetensors to GGUF: granite_gguf.py FOLDER OUTPUT."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

source = Path(sys.argv[1])
config = json.loads((source / "config.json").read_text())
out = gguf.GGUFWriter(sys.argv[2], "granite")
heads, shared_heads = config["num_attention_heads"], config["num_key_value_heads"]

for add, key in [
    (out.add_context_length, "max_position_embeddings"),
    (out.add_embedding_length, "hidden_size"),
    (out.add_block_count, "num_hidden_layers"),
    (out.add_feed_forward_length, "shared_intermediate_size"),
    (out.add_head_count, "num_attention_heads"),
    (out.add_head_count_kv, "num_key_value_heads"),
    (out.add_layer_norm_rms_eps, "rms_norm_eps"),
    (out.add_rope_freq_base, "rope_theta"),
    (out.add_attention_scale, "attention_multiplier"),
    (out.add_embedding_scale, "embedding_multiplier"),
    (out.add_residual_scale, "residual_multiplier"),
    (out.add_logit_scale, "logits_scaling"),
    (out.add_bos_token_id, "bos_token_id"),
    (out.add_eos_token_id, "eos_token_id"),
]:
    add(config[key])

tokenizer = json.loads((source / "tokenizer.json").read_text())
tokens = {id: (text, gguf.TokenType.NORMAL) for text, id in tokenizer["model"]["vocab"].items()}
for added in tokenizer["added_tokens"]:
    kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    tokens[added["id"]] = (added["content"], kind)
texts, kinds = zip(*(tokens[id] for id in range(config["vocab_size"])), strict=True)
merges = tokenizer["model"]["merges"]
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("dbrx")
out.add_token_list(list(texts))
out.add_token_types([int(kind) for kind in kinds])
out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
out.add_add_bos_token(False)
out.add_chat_template((source / "chat_template.jinja").read_text())
out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)

stored = np.memmap(source / "model.safetensors", mode="r")
start = 8 + int.from_bytes(stored[:8], "little")
index = json.loads(bytes(stored[8:start]))


def weight(name):
    entry = index[f"model.{name}.weight"]
    first, end = entry["data_offsets"]
    # A bfloat16 is the upper half of a float32.
    halves = stored[start + first : start + end].view("<u2")
    return (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def paired(matrix, count):
    """GGUF rotates neighbouring rows of a head, and Hugging Face rows half a head apart."""
    return matrix.reshape(count, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


def write(name, values):
    kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
    out.add_tensor(f"{name}.weight", gguf.quantize(np.array(values), kind), raw_dtype=kind)


write("token_embd", weight("embed_tokens"))
write("output_norm", weight("norm"))
for number in range(config["num_hidden_layers"]):
    layer = f"layers.{number}"
    gate, up = np.split(weight(f"{layer}.shared_mlp.input_linear"), 2)
    for name, values in {
        "attn_norm": weight(f"{layer}.input_layernorm"),
        "attn_q": paired(weight(f"{layer}.self_attn.q_proj"), heads),
        "attn_k": paired(weight(f"{layer}.self_attn.k_proj"), shared_heads),
        "attn_v": weight(f"{layer}.self_attn.v_proj"),
        "attn_output": weight(f"{layer}.self_attn.o_proj"),
        "ffn_norm": weight(f"{layer}.post_attention_layernorm"),
        "ffn_gate": gate,
        "ffn_up": up,
        "ffn_down": weight(f"{layer}.shared_mlp.output_linear"),
    }.items():
        write(f"blk.{number}.{name}", values)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
