package websearch

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const tavilyURL = "https://api.tavily.com"

// Tavily's non-standard HTTP statuses.
const (
	tavilyPlanLimit     = 432
	tavilySpendingLimit = 433
)

type tavily struct{ baseURL, key string }

type tavilyRequest struct {
	Query            string `json:"query"`
	MaxResults       int    `json:"max_results"`
	SearchDepth      string `json:"search_depth"`
	Topic            string `json:"topic"`
	Country          string `json:"country,omitempty"`
	Language         string `json:"language,omitempty"`
	FilterByLanguage bool   `json:"filter_by_language,omitzero"`
	TimeRange        string `json:"time_range,omitempty"`
	StartDate        string `json:"start_date,omitempty"`
	EndDate          string `json:"end_date,omitempty"`
}

func (tavily) name() string { return "tavily" }

func (t tavily) search(ctx context.Context, client *http.Client, q query) (providerResults, error) {
	var found providerResults
	req := tavilyRequest{
		Query: q.text, MaxResults: q.count,
		SearchDepth: "basic",   // costs one credit
		Topic:       "general", // the only topic that accepts a country
		Country:     tavilyCountry(q.country),
		TimeRange:   q.period, StartDate: q.from, EndDate: q.to,
	}
	// Tavily rejects a date range that starts and ends on the same day.
	if day, err := time.Parse(time.DateOnly, q.to); err == nil && q.from == q.to {
		req.EndDate = day.AddDate(0, 0, 1).Format(time.DateOnly)
	}
	if q.country != "" && req.Country == "" {
		found.ignored = append(found.ignored, countryFilter)
	}
	if code := q.baseLanguage(); len(code) == 2 { // ISO 639-1
		req.Language, req.FilterByLanguage = code, true
	} else if code != "" {
		found.ignored = append(found.ignored, languageFilter)
	}
	encoded, err := json.Marshal(req)
	if err != nil {
		return found, err
	}
	header := http.Header{"Authorization": {"Bearer " + t.key}, "Content-Type": {"application/json"}}
	resp, err := fetch(ctx, client, http.MethodPost, t.baseURL+"/search", header, bytes.NewReader(encoded))
	switch {
	case err != nil:
		return found, err
	case resp.status == http.StatusUnauthorized:
		return found, keyRejectedError("GOCLAW_TAVILY_API_KEY")
	case resp.status == tavilyPlanLimit || resp.status == tavilySpendingLimit:
		return found, errQuota
	}
	var body struct {
		Results []resultJSON `json:"results"`
	}
	if err := resp.decode(&body); err != nil {
		return found, err
	}
	if body.Results == nil {
		return found, errNotResults
	}
	found.results = toResults(body.Results)
	return found, nil
}

// tavilyCountry returns Tavily's name for a country code, or "". Tavily rejects any other spelling.
func tavilyCountry(code string) string {
	for entry := range strings.SplitSeq(tavilyCountries, ",") {
		if known, name, _ := strings.Cut(strings.TrimSpace(entry), " "); known == code {
			return name
		}
	}
	return ""
}

const tavilyCountries = `AD andorra, AE united arab emirates, AF afghanistan, AL albania, AM armenia, AO angola,
	AR argentina, AT austria, AU australia, AZ azerbaijan, BA bosnia and herzegovina, BB barbados, BD bangladesh,
	BE belgium, BF burkina faso, BG bulgaria, BH bahrain, BI burundi, BJ benin, BN brunei, BO bolivia, BR brazil,
	BS bahamas, BT bhutan, BW botswana, BY belarus, BZ belize, CA canada, CF central african republic, CG congo,
	CH switzerland, CL chile, CM cameroon, CN china, CO colombia, CR costa rica, CU cuba, CV cape verde, CY cyprus,
	CZ czech republic, DE germany, DJ djibouti, DK denmark, DO dominican republic, DZ algeria, EC ecuador, EE estonia,
	EG egypt, ER eritrea, ES spain, ET ethiopia, FI finland, FJ fiji, FR france, GA gabon, GB united kingdom,
	GE georgia, GH ghana, GM gambia, GN guinea, GQ equatorial guinea, GR greece, GT guatemala, HN honduras, HR croatia,
	HT haiti, HU hungary, ID indonesia, IE ireland, IL israel, IN india, IQ iraq, IR iran, IS iceland, IT italy,
	JM jamaica, JO jordan, JP japan, KE kenya, KG kyrgyzstan, KH cambodia, KM comoros, KP north korea, KR south korea,
	KW kuwait, KZ kazakhstan, LB lebanon, LI liechtenstein, LK sri lanka, LR liberia, LS lesotho, LT lithuania,
	LU luxembourg, LV latvia, LY libya, MA morocco, MC monaco, MD moldova, ME montenegro, MG madagascar,
	MK north macedonia, ML mali, MM myanmar, MN mongolia, MR mauritania, MT malta, MU mauritius, MV maldives,
	MW malawi, MX mexico, MY malaysia, MZ mozambique, NA namibia, NE niger, NG nigeria, NI nicaragua, NL netherlands,
	NO norway, NP nepal, NZ new zealand, OM oman, PA panama, PE peru, PG papua new guinea, PH philippines, PK pakistan,
	PL poland, PT portugal, PY paraguay, QA qatar, RO romania, RS serbia, RU russia, RW rwanda, SA saudi arabia,
	SD sudan, SE sweden, SG singapore, SI slovenia, SK slovakia, SN senegal, SO somalia, SS south sudan,
	SV el salvador, SY syria, TD chad, TG togo, TH thailand, TJ tajikistan, TM turkmenistan, TN tunisia, TR turkey,
	TT trinidad and tobago, TW taiwan, TZ tanzania, UA ukraine, UG uganda, US united states, UY uruguay,
	UZ uzbekistan, VE venezuela, VN vietnam, YE yemen, ZA south africa, ZM zambia, ZW zimbabwe`
