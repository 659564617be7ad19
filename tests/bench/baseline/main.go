// Baseline is the MCP server that the benchmark compares Dewee with, written
// the usual way on the official Go SDK.
//
// With -dsn it is Plain: each call looks up its key, its agent and its result in PostgreSQL, and
// inserts a trace. Without -dsn it is Bare, which has no authentication and no database, and keeps
// the documents in a map.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type getInput struct {
	Path string `json:"path"`
}

type document struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

var errNoDocument = errors.New("no such document")

func main() {
	listen := flag.String("listen", "", "the address to serve")
	notes := flag.String("notes", "", "the folder of documents to load")
	keys := flag.String("keys", "", "a file of the API keys that Plain accepts")
	dsn := flag.String("dsn", "", "an empty PostgreSQL database, for Plain")
	flag.Parse()
	log.Fatal(serve(*listen, *notes, *keys, *dsn))
}

func serve(listen, notes, keyFile, dsn string) error {
	documents, err := readDocuments(notes)
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "baseline", Version: "1"}, &mcp.ServerOptions{SchemaCache: mcp.NewSchemaCache()})
	var endpoint http.Handler = mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true},
	)
	if dsn == "" {
		addBareTools(server, documents)
	} else {
		keys, err := os.ReadFile(keyFile)
		if err != nil {
			return err
		}
		store, err := openStore(dsn, strings.Fields(string(keys)), documents)
		if err != nil {
			return err
		}
		store.addTools(server)
		endpoint = store.requireKey(endpoint)
	}
	http.Handle("/mcp/server", endpoint)
	http.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	return http.ListenAndServe(listen, nil)
}

func addBareTools(server *mcp.Server, documents map[string]string) {
	mcp.AddTool(server, &mcp.Tool{Name: "memory_get"}, func(_ context.Context, _ *mcp.CallToolRequest, in getInput) (*mcp.CallToolResult, document, error) {
		text, found := documents[in.Path]
		if !found {
			return nil, document{}, errNoDocument
		}
		return nil, document{Path: in.Path, Text: text}, nil
	})
}

func readDocuments(dir string) (map[string]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	documents := make(map[string]string, len(files))
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		documents[file.Name()] = string(text)
	}
	return documents, nil
}
