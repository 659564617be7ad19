package mcpclient

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// ToolPrefix starts the registry name of every external tool.
const ToolPrefix = "mcp_"

const (
	// maxRegistryName is the longest tool name that model providers accept.
	maxRegistryName = 64
	maxSegment      = 40
	hashLength      = 8
)

var (
	unsupportedChar = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	hashSuffix      = regexp.MustCompile(`_[0-9a-f]{8}$`)
)

// RegistryName returns mcp_<server>__<tool>. A part that is too long, has unsupported characters or
// is ambiguous is truncated and given a hash suffix. The result depends only on the two names, so
// adding another tool never changes it.
func RegistryName(server, tool string) string {
	prefix := ToolPrefix + serverSegment(server) + "__"
	if maxLen := maxRegistryName - len(prefix); len(tool) > maxLen || unsupportedChar.MatchString(tool) || hashSuffix.MatchString(tool) {
		return prefix + truncateWithHash(tool, unsupportedChar.ReplaceAllString(tool, "_"), maxLen)
	}
	return prefix + tool
}

// serverSegment returns the server's part of a registry name. The part never contains "__" or ends
// in "_", so the first "__" in a registry name is always the separator.
func serverSegment(server string) string {
	if len(server) > maxSegment || strings.Contains(server+"_", "__") || hashSuffix.MatchString(server) {
		return truncateWithHash(server, strings.ReplaceAll(server, "_", "-"), maxSegment)
	}
	return server
}

func truncateWithHash(original, readable string, maxLen int) string {
	sum := sha256.Sum256([]byte(original))
	return readable[:min(len(readable), maxLen-hashLength-1)] + "_" + hex.EncodeToString(sum[:hashLength/2])
}

// parseSegment returns the server's part of a registry name, or "" if the name is not a registry name.
func parseSegment(registryName string) string {
	rest, hasPrefix := strings.CutPrefix(registryName, ToolPrefix)
	if segmentName, _, ok := strings.Cut(rest, "__"); hasPrefix && ok {
		return segmentName
	}
	return ""
}
