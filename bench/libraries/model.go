package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// The shape of a Llama model of 97 million parameters. Its weights are random, which does for timing.
const (
	embedding, hidden, layers = 1024, 2816, 8
	heads, keyHeads           = 16, 4
	vocabulary                = 3072
)

// quantizedModel returns the path of the model in Q4_K_M, which it makes once.
func quantizedModel(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "model.gguf")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	source, unfinished := path+".f32", path+".new"
	defer os.Remove(source)
	if err := writeModel(source); err != nil {
		return "", err
	}
	if _, err := output(ctx, []string{"llama-quantize", source, unfinished, "Q4_K_M"}); err != nil {
		return "", err
	}
	return path, os.Rename(unfinished, path)
}

type tensor struct {
	name  string
	shape []uint64 // the length of a row first
}

func tensors() []tensor {
	const keys = embedding * keyHeads / heads
	all := []tensor{
		{"token_embd", []uint64{embedding, vocabulary}}, {"output", []uint64{embedding, vocabulary}},
		{"output_norm", []uint64{embedding}},
	}
	for i := range layers {
		add := func(name string, shape ...uint64) {
			all = append(all, tensor{fmt.Sprintf("blk.%d.%s", i, name), shape})
		}
		add("attn_norm", embedding)
		add("attn_q", embedding, embedding)
		add("attn_k", embedding, keys)
		add("attn_v", embedding, keys)
		add("attn_output", embedding, embedding)
		add("ffn_norm", embedding)
		add("ffn_gate", embedding, hidden)
		add("ffn_up", embedding, hidden)
		add("ffn_down", hidden, embedding)
	}
	return all
}

func (t tensor) elements() uint64 { return t.shape[0] * append(t.shape, 1)[1] }

// GGUF's codes for the types of metadata.
const ggufUint32, ggufInt32, ggufFloat32, ggufString, ggufArray uint32 = 4, 5, 6, 8, 9

// encode appends values as GGUF has them.
func encode(data []byte, values ...any) []byte {
	for _, v := range values {
		if s, ok := v.(string); ok {
			data = append(encode(data, uint64(len(s))), s...)
		} else {
			data, _ = binary.Append(data, binary.LittleEndian, v)
		}
	}
	return data
}

func metadata() [][]any {
	const normal, unknown, control, oneByte = 1, 2, 3, 6
	tokens, kinds := []any{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, oneByte)
	}
	for len(tokens) < vocabulary {
		tokens, kinds = append(tokens, fmt.Sprint("▁w", len(tokens))), append(kinds, normal)
	}
	number := func(key string, n uint32) []any { return []any{"llama." + key, ggufUint32, n} }
	list := func(key string, element uint32, values ...any) []any {
		return append([]any{"tokenizer.ggml." + key, ggufArray, element, uint64(vocabulary)}, values...)
	}
	return [][]any{
		{"general.architecture", ggufString, "llama"}, {"tokenizer.ggml.model", ggufString, "llama"},
		number("context_length", 512), number("embedding_length", embedding), number("feed_forward_length", hidden),
		number("block_count", layers), number("attention.head_count", heads), number("attention.head_count_kv", keyHeads),
		{"llama.attention.layer_norm_rms_epsilon", ggufFloat32, float32(1e-5)},
		list("tokens", ggufString, tokens...), list("token_type", ggufInt32, kinds),
		list("scores", ggufFloat32, make([]float32, vocabulary)),
	}
}

// writeModel writes the model in singles, as GGUF 3.
func writeModel(path string) error {
	const version, singles, alignment = uint32(3), uint32(0), 32
	all, pairs := tensors(), metadata()
	header := encode([]byte("GGUF"), version, uint64(len(all)), uint64(len(pairs)))
	header = encode(header, slices.Concat(pairs...)...)
	offset := uint64(0)
	for _, t := range all {
		header = encode(header, t.name+".weight", uint32(len(t.shape)), t.shape, singles, offset)
		offset += 4 * t.elements()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	_, _ = w.Write(append(header, make([]byte, -len(header)&(alignment-1))...)) // Flush has any error.
	for _, t := range all {
		for range t.elements() {
			weight := 1.0
			if len(t.shape) > 1 {
				weight = random.NormFloat64() / math.Sqrt(float64(t.shape[0]))
			}
			_, _ = w.Write(binary.LittleEndian.AppendUint32(w.AvailableBuffer(), math.Float32bits(float32(weight))))
		}
	}
	return errors.Join(w.Flush(), file.Close())
}
