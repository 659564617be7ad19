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

// searxng is an instance's search page. net/http sends credentials in the URL
// as basic authentication.
type searxng struct{ url string }

// newSearxng takes the address of an instance or of its search page.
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

func (s searxng) search(ctx context.Context, client *http.Client, q query) (answer, error) {
	parameters, ignored := searxngParameters(q)
	reply, err := fetch(ctx, client, http.MethodGet, s.url+"?"+parameters.Encode(), http.Header{}, nil)
	switch {
	case err != nil:
		return answer{}, err
	case reply.status == http.StatusUnauthorized:
		return answer{}, errors.New("wants other credentials than those in GOCLAW_SEARXNG_URL")
	case reply.status == http.StatusForbidden:
		return answer{}, errors.New("refused the request; add json to search.formats in its settings.yml")
	}
	var body struct {
		Results      []page           `json:"results"`
		Unresponsive []jsontext.Value `json:"unresponsive_engines"`
	}
	switch err := reply.decode(&body); {
	case err != nil:
		return answer{}, err
	case body.Results == nil:
		return answer{}, errNotResults
	// The reply does not say how many engines were asked, so this may have been all.
	case len(body.Results) == 0 && len(body.Unresponsive) > 0:
		return answer{}, fmt.Errorf("had no answer from %d of its engines", len(body.Unresponsive))
	}
	return answer{results: resultsOf(body.Results), ignored: ignored}, nil
}

// searxngText keeps SearXNG from taking a word out of the query and obeying it:
// !go picks an engine, !! redirects, :not sets the language and <100 the
// timeout. The engines behind it ignore parentheses.
func searxngText(query string) string {
	words := strings.Fields(query)
	for i, word := range words {
		if len(word) > 1 && strings.ContainsAny(word[:1], "!:<") {
			words[i] = "(" + word + ")"
		}
	}
	return strings.Join(words, " ")
}

func searxngParameters(q query) (parameters url.Values, ignored []string) {
	parameters = url.Values{"q": {searxngText(q.text)}, "format": {"json"}}
	// A country can only be the second half of a locale.
	if locale := q.baseLanguage(); locale != "" {
		country := q.country
		// Chinese has its script told by the country, so a guessed one is needed too.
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
