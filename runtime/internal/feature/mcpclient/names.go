package mcpclient

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// Prefix starts the registry name of every external tool.
const Prefix = "mcp_"

const (
	// maxRegistryName is the longest name that model providers take.
	maxRegistryName = 64
	maxSegment      = 40
	markLength      = 8
)

var (
	foreign = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	marked  = regexp.MustCompile(`_[0-9a-f]{8}$`)
)

// RegistryName is mcp_<server>__<tool>. A part that is too long, has other
// characters or could be mistaken for another's is cut, and marked with a hash of
// itself. The result depends on nothing else, so no other tool ever changes it.
func RegistryName(server, tool string) string {
	head := Prefix + segment(server) + "__"
	if room := maxRegistryName - len(head); len(tool) > room || foreign.MatchString(tool) || marked.MatchString(tool) {
		return head + mark(tool, foreign.ReplaceAllString(tool, "_"), room)
	}
	return head + tool
}

// segment holds no "__" and does not end in "_", so the first "__" of a registry name is the one that follows it.
func segment(server string) string {
	if len(server) > maxSegment || strings.Contains(server+"_", "__") || marked.MatchString(server) {
		return mark(server, strings.ReplaceAll(server, "_", "-"), maxSegment)
	}
	return server
}

func mark(original, readable string, room int) string {
	sum := sha256.Sum256([]byte(original))
	return readable[:min(len(readable), room-markLength-1)] + "_" + hex.EncodeToString(sum[:markLength/2])
}

// segmentOf is the segment in a registry name, or empty.
func segmentOf(registryName string) string {
	rest, external := strings.CutPrefix(registryName, Prefix)
	if found, _, cut := strings.Cut(rest, "__"); external && cut {
		return found
	}
	return ""
}
