package websearch

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/language"
)

// searxng holds the URL of an instance's search page. net/http sends credentials in it as basic auth.
type searxng struct{ url string }

// newSearxng accepts the URL of an instance or of its search page. secrets are the URL's credentials.
func newSearxng(address string) (instance searxng, secrets []string, ok bool) {
	parsed, err := url.Parse(address)
	if err != nil {
		return searxng{}, nil, false
	}
	if user := parsed.User; user != nil {
		password, _ := user.Password()
		secrets = []string{cmp.Or(password, user.Username()), base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))}
	}
	parsed.Path, parsed.RawPath = strings.TrimSuffix(parsed.Path, "/search")+"/search", ""
	return searxng{parsed.String()}, secrets, true
}

func (searxng) name() string { return "searxng" }

func (s searxng) search(ctx context.Context, client *http.Client, q query) (providerResults, error) {
	parameters, ignored := searxngParameters(q)
	resp, err := fetch(ctx, client, http.MethodGet, s.url+"?"+parameters.Encode(), http.Header{}, nil)
	switch {
	case err != nil:
		return providerResults{}, err
	case resp.status == http.StatusUnauthorized:
		return providerResults{}, errors.New("wants other credentials than those in GOCLAW_SEARXNG_URL")
	case resp.status == http.StatusForbidden:
		return providerResults{}, errors.New("refused the request; add json to search.formats in its settings.yml")
	}
	var body struct {
		Results      []resultJSON     `json:"results"`
		Unresponsive []jsontext.Value `json:"unresponsive_engines"`
	}
	switch err := resp.decode(&body); {
	case err != nil:
		return providerResults{}, err
	case body.Results == nil:
		return providerResults{}, errNotResults
	// The response does not say how many engines were asked, so all of them may have failed.
	case len(body.Results) == 0 && len(body.Unresponsive) > 0:
		return providerResults{}, fmt.Errorf("had no answer from %d of its engines", len(body.Unresponsive))
	}
	return providerResults{results: toResults(body.Results), ignored: ignored}, nil
}

// escapeSearxngQuery puts parentheses around words that SearXNG would treat as commands: !go picks an
// engine, !! redirects, :not sets the language and <100 the timeout. The engines ignore parentheses.
func escapeSearxngQuery(query string) string {
	words := strings.Fields(query)
	for i, word := range words {
		if len(word) > 1 && strings.ContainsAny(word[:1], "!:<") {
			words[i] = "(" + word + ")"
		}
	}
	return strings.Join(words, " ")
}

func searxngParameters(q query) (parameters url.Values, ignored []string) {
	parameters = url.Values{"q": {escapeSearxngQuery(q.text)}, "format": {"json"}}
	// SearXNG accepts a country only as part of a locale, as in pt-BR.
	if locale := q.baseLanguage(); locale != "" {
		country := q.country
		// Use the tag's region if it is explicit. For Chinese a guess will do, since the region selects the script.
		if region, confidence := q.language.Region(); country == "" && region.IsCountry() && (confidence == language.Exact || locale == "zh") {
			country = region.String()
		}
		parameters.Set("language", strings.TrimSuffix(locale+"-"+country, "-"))
	} else if q.country != "" {
		ignored = append(ignored, countryFilter)
	}
	if q.period != "" {
		parameters.Set("time_range", q.period)
	} else if q.from != "" {
		ignored = append(ignored, freshnessFilter)
	}
	return parameters, ignored
}
