#!/usr/bin/env bash
# Serve SmolLM2 with Ollama on loopback, in the foreground, building each model on first use.
#
#   scripts/smollm.sh PORT 360M:Q8_0 [360M:Q2_K 1.7B:Q8_0 ...]
#
# 360M:Q8_0 is served as smollm2:360M-Q8_0. Prints "ready" once every model is there.
# Needs micromamba and uv. Downloads are kept in $REPAIRWATCH_CACHE (default ~/.cache/repairwatch).
set -euo pipefail
port=$1; shift
cache=${REPAIRWATCH_CACHE:-$HOME/.cache/repairwatch}
uv=${UV:-$(command -v uv || echo "$(dirname "$0")/../.tools/bin/uv")}
mkdir -p "$cache/home"

[ -x "$cache/ollama/bin/ollama" ] || micromamba create -qy -p "$cache/ollama" -c conda-forge 'ollama=*=cpu*'
export OLLAMA_HOST=127.0.0.1:$port OLLAMA_NO_CLOUD=1 OLLAMA_MODELS=$cache/models OLLAMA_NOPRUNE=1
ollama() { HOME=$cache/home "$cache/ollama/bin/ollama" "$@"; }

HOME=$cache/home "$cache/ollama/bin/ollama" serve >"$cache/ollama-$port.log" 2>&1 &
server=$!
trap 'kill $server 2>/dev/null' EXIT
trap exit TERM INT
until ollama list >/dev/null 2>&1; do kill -0 $server; sleep 0.2; done

for wanted in "$@"; do
  size=${wanted%:*} quantization=${wanted#*:}
  ollama show "smollm2:$size-$quantization" >/dev/null 2>&1 && continue
  if ! ollama show "raw:$size" >/dev/null 2>&1; then
    "$uv" tool run -q --from huggingface_hub hf download "HuggingFaceTB/SmolLM2-$size-Instruct" \
      --include '*.json' --include '*.safetensors' --include merges.txt --local-dir "$cache/hf-$size" >&2
    echo "FROM $cache/hf-$size" >"$cache/Modelfile"
    ollama create "raw:$size" -f "$cache/Modelfile" 2>/dev/null
  fi
  [ -x "$cache/llama/bin/llama-quantize" ] || micromamba create -qy -p "$cache/llama" -c conda-forge 'llama.cpp=*=cpu*'
  # Ollama's import mislabels the pre-tokenizer and drops the default system prompt; both are put back.
  "$cache/llama/bin/llama-quantize" --override-kv tokenizer.ggml.pre=str:smollm \
    "$(ollama show "raw:$size" --modelfile | sed -n 's/^FROM //p')" "$cache/model.gguf" "$quantization" 2 >/dev/null 2>&1
  cat >"$cache/Modelfile" <<MODELFILE
FROM $cache/model.gguf
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
SYSTEM You are a helpful AI assistant named SmolLM, trained by Hugging Face
PARAMETER stop <|im_end|>
PARAMETER num_ctx 2048
PARAMETER num_thread 1
MODELFILE
  ollama create "smollm2:$size-$quantization" -f "$cache/Modelfile" 2>/dev/null
  rm "$cache/model.gguf"
done
echo ready
wait $server
