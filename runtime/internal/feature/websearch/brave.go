package websearch

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/language"
)

const braveURL = "https://api.search.brave.com"

// Brave rejects the whole search if the country or language is not in these lists.
var (
	braveCountries = strings.Fields(`AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB HK ID IN IT JP KR MX MY NL NO NZ PH PL
		PT RU SA SE TR TW US ZA`)
	braveLanguages = strings.Fields(`ar bg bn ca cs da de en en-gb es et eu fi fr gl gu he hi hr hu is it jp kn ko lt lv ml
		mr ms nb nl pa pl pt-br pt-pt ro ru sk sl sr sv ta te th tr uk vi zh-hans zh-hant`)
)

type brave struct{ baseURL, key string }

func (brave) name() string { return "brave" }

func (b brave) search(ctx context.Context, client *http.Client, q query) (providerResults, error) {
	parameters, ignored := braveParameters(q)
	resp, err := fetch(ctx, client, http.MethodGet, b.baseURL+"/res/v1/web/search?"+parameters.Encode(),
		http.Header{"X-Subscription-Token": {b.key}}, nil)
	if err != nil {
		return providerResults{}, err
	}
	if err := braveError(resp); err != nil {
		return providerResults{}, err
	}
	var body struct {
		Type string `json:"type"`
		// Brave omits Web when nothing matches.
		Web struct {
			Results []struct {
				Title   string `json:"title"`
				URL     string `json:"url"`
				Snippet string `json:"description"`
			} `json:"results"`
		} `json:"web"`
	}
	if err := resp.decode(&body); err != nil {
		return providerResults{}, err
	}
	if body.Type != "search" && body.Web.Results == nil {
		return providerResults{}, errNotResults
	}
	found := providerResults{ignored: ignored}
	for _, result := range body.Web.Results {
		found.results = append(found.results, Result(result))
	}
	return found, nil
}

func braveParameters(q query) (parameters url.Values, ignored []string) {
	parameters = url.Values{"q": {q.text}, "count": {strconv.Itoa(q.count)}, "result_filter": {"web"}, "text_decorations": {"false"}}
	if slices.Contains(braveCountries, q.country) {
		parameters.Set("country", q.country)
	} else if q.country != "" {
		parameters.Set("country", "ALL") // Brave's default is US
		ignored = append(ignored, countryFilter)
	}
	if code := braveLanguage(q); slices.Contains(braveLanguages, code) {
		parameters.Set("search_lang", code)
	} else if code != "" {
		ignored = append(ignored, languageFilter)
	}
	if q.period != "" {
		parameters.Set("freshness", bravePeriod(q.period))
	} else if q.from != "" {
		parameters.Set("freshness", q.from+"to"+q.to)
	}
	return parameters, ignored
}

func braveLanguage(q query) string {
	script, _ := q.language.Script()
	region, _ := q.language.Region()
	switch base := q.baseLanguage(); {
	case base == "ja":
		return "jp"
	case base == "no":
		return "nb"
	case base == "zh":
		return "zh-" + strings.ToLower(script.String())
	case base == "en" && region == language.MustParseRegion("GB"):
		return "en-gb"
	case base == "pt" && region == language.MustParseRegion("BR") && q.country != "PT":
		return "pt-br"
	case base == "pt":
		return "pt-pt"
	default:
		return base
	}
}

// bravePeriod turns "day" into "pd", for "past day".
func bravePeriod(period string) string { return "p" + period[:1] }

// braveError recognizes Brave's own error codes. The HTTP status is not enough: a bad key and a
// bad parameter share one status, and so do the quota and the rate limit.
func braveError(r httpResponse) error {
	var body struct {
		Error struct {
			Code string `json:"code"`
		} `json:"error"`
	}
	if r.status == http.StatusOK {
		return nil
	}
	json.Unmarshal(r.body, &body) //nolint:errcheck // without a code, the status speaks
	switch code := body.Error.Code; {
	case code == "SUBSCRIPTION_TOKEN_INVALID" || r.status == http.StatusUnauthorized:
		return keyRejectedError("GOCLAW_BRAVE_API_KEY")
	case code == "QUOTA_LIMITED" || code == "USAGE_LIMIT_EXCEEDED" || r.status == http.StatusPaymentRequired:
		return errQuota
	case code == "OPTION_NOT_IN_PLAN":
		return errors.New("has a plan that does not include this search")
	}
	return nil
}
