package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
)

// A textRegistry stores schemas as texts, and neither parses nor compares them. The client library's own fake looks
// through every schema to register one, which would take most of the time of a thousand topics.
type textRegistry struct {
	server *httptest.Server

	mu       sync.Mutex
	texts    []string // by ID, less one
	ids      map[string]int
	versions map[string][]int // IDs by subject
}

func newRegistry() *textRegistry {
	r := &textRegistry{ids: map[string]int{}, versions: map[string][]int{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /subjects/{subject}/versions", r.register)
	routes.HandleFunc("GET /subjects/{subject}/versions/latest", r.latest)
	routes.HandleFunc("GET /schemas/ids/{id}", r.byID)
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { notFound(w) })
	r.server = httptest.NewServer(routes)
	return r
}

func (r *textRegistry) URL() string { return r.server.URL }
func (r *textRegistry) Close()      { r.server.Close() }

func (r *textRegistry) register(w http.ResponseWriter, request *http.Request) {
	var schema sr.Schema
	if err := json.NewDecoder(request.Body).Decode(&schema); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ids[schema.Schema] == 0 {
		r.texts = append(r.texts, schema.Schema)
		r.ids[schema.Schema] = len(r.texts)
	}
	id, subject := r.ids[schema.Schema], request.PathValue("subject")
	if !slices.Contains(r.versions[subject], id) {
		r.versions[subject] = append(r.versions[subject], id)
	}
	_ = json.NewEncoder(w).Encode(sr.SubjectSchema{ID: id})
}

func (r *textRegistry) latest(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	subject := request.PathValue("subject")
	ids := r.versions[subject]
	if len(ids) == 0 {
		notFound(w)
		return
	}
	id := ids[len(ids)-1]
	_ = json.NewEncoder(w).Encode(sr.SubjectSchema{Subject: subject, Version: len(ids), ID: id, Schema: sr.Schema{Schema: r.texts[id-1]}})
}

func (r *textRegistry) byID(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id, _ := strconv.Atoi(request.PathValue("id"))
	if id < 1 || id > len(r.texts) {
		notFound(w)
		return
	}
	_ = json.NewEncoder(w).Encode(sr.Schema{Schema: r.texts[id-1]})
}

func notFound(w http.ResponseWriter) {
	http.Error(w, `{"error_code": 40401, "message": "not found"}`, http.StatusNotFound)
}
