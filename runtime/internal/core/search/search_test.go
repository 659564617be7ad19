package search_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/core/search"
)

func indexOf(documents map[string]string) *search.Index {
	ix := new(search.Index)
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		ix.Put(name, search.Markdown(name, documents[name])...)
	}
	return ix
}

func find(query string, layers ...*search.Index) []search.Hit {
	return search.Search(search.Query{Text: query, Limit: search.MaxHits}, layers...)
}

func keys(hits []search.Hit) []string {
	var result []string
	for _, hit := range hits {
		result = append(result, hit.Key)
	}
	return result
}

func TestQueriesAsPeopleTypeThem(t *testing.T) {
	ix := indexOf(map[string]string{
		"1.md":            "Set `max_body_bytes` to cap a request.",
		"2.md":            "The field maxBodyBytes caps a request.",
		"3.md":            "Bytes of the body count toward the max.",
		"4.md":            "Keys are rotated every ninety days by the security team.",
		"5.md":            "Hướng dẫn đăng nhập và đổi mật khẩu.",
		"6.md":            norm.NFD.String("Lịch nghỉ Tết của công ty ở Đà Nẵng."),
		"7.md":            "数据库备份每天凌晨执行。",
		"8.md":            "東京タワーへの行き方とパスワード。",
		"9.md":            "To be, or not to be, that is the question.",
		"10.md":           "It is not to be touched, or to be moved.",
		"11.md":           "Our code is on GitHub; parseHTTPHeader reads the URLs.",
		"12.md":           "Le café de l’école, Straße nach Łódź.",
		"13.md":           "Con ma trong nhà.",
		"14.md":           "Con má trong nhà.",
		"15.md":           "Ask IT for a laptop.",
		"16.md":           "Ask for a laptop.",
		"17.md":           "서울에서 회의가 열립니다. 用Redis做缓存。",
		"18.md":           "库存数量和据点。バス",
		"19.md":           "Style for C#.",
		"20.md":           "Style for C++.",
		"ops/rollback.md": "# Payments\n\nIntro.\n\n## Steps\n\nPress the red button.",
	})
	for query, want := range map[string][]string{
		"max_body_bytes":                    {"1.md", "2.md", "3.md"},
		"MAX_BODY_BYTES":                    {"1.md", "2.md", "3.md"},
		"maxBodyBytes":                      {"2.md", "1.md", "3.md"},
		"max body bytes":                    {"1.md", "2.md", "3.md"},
		"how often do we rotate our key?":   {"4.md"},
		"dang nhap doi mat khau":            {"5.md"},
		norm.NFD.String("ĐĂNG NHẬP"):        {"5.md"},
		"Đà Nẵng":                           {"6.md"},
		"nghi tet":                          {"6.md"},
		"má":                                {"14.md", "13.md"},
		"数据库":                               {"7.md", "18.md"},
		"备":                                 {"7.md"},
		"タワー":                               {"8.md"},
		"ﾊﾟｽﾜｰﾄﾞ":                           {"8.md", "18.md"},
		"서울":                                {"17.md"},
		"redis":                             {"17.md"},
		"github":                            {"11.md"},
		"http header":                       {"11.md"},
		"url":                               {"11.md"},
		"ecole":                             {"12.md"},
		"strasse":                           {"12.md"},
		"lodz":                              {"12.md"},
		"IT laptop":                         {"15.md", "16.md"},
		"c++ style":                         {"20.md", "19.md"},
		"C#":                                {"19.md", "20.md"},
		"rollback payments button":          {"ops/rollback.md", "ops/rollback.md"},
		"what is the airspeed of a swallow": nil,
		"?!":                                nil,
		"":                                  nil,
	} {
		if got := keys(find(query, ix)); !slices.Equal(got, want) {
			t.Errorf("%q found %v, want %v", query, got, want)
		}
	}
	if got := keys(find("to be or not to be", ix)); len(got) < 2 || got[0] != "9.md" {
		t.Errorf("a phrase of stop words found %v, want 9.md first", got)
	}
}

func TestScoreSaysHowMuchMatched(t *testing.T) {
	ix := indexOf(map[string]string{
		"all.md":  "invoices need manager approval first",
		"one.md":  "the manager likes strong green tea",
		"none.md": "printers jam on rainy days",
	})
	hits := find("manager approval invoices", ix)
	if len(hits) != 2 || hits[0].Score < 0.7 || hits[0].Score > 1 || hits[1].Score > 0.4 || hits[1].Score <= 0 {
		t.Fatalf("hits = %+v", hits)
	}
	if got := keys(search.Search(search.Query{Text: "manager approval invoices", Limit: 5, MinScore: 0.5}, ix)); !slices.Equal(got, []string{"all.md"}) {
		t.Errorf("above 0.5: %v", got)
	}
	if weak := find("zebra quagga okapi tea", ix); len(weak) != 1 || weak[0].Score > 0.4 {
		t.Errorf("the best of a bad lot scored %+v", weak)
	}
}

func TestFieldWeights(t *testing.T) {
	var ix search.Index
	ix.Put("a", search.Passage{Fields: []search.Field{{Text: "charts", Weight: 3}, {Text: "reads pdf", Weight: 1}}})
	ix.Put("b", search.Passage{Fields: []search.Field{{Text: "pdf", Weight: 3}, {Text: "reads charts", Weight: 1}}})
	if got := keys(find("pdf", &ix)); !slices.Equal(got, []string{"b", "a"}) {
		t.Errorf("found %v", got)
	}
}

func TestLaterLayerHidesEarlier(t *testing.T) {
	shared := indexOf(map[string]string{"a.md": "old wifi password", "b.md": "wifi map", "c.md": "wifi rules"})
	personal := indexOf(map[string]string{"a.md": "my wifi", "c.md": ""})
	hits := find("wifi", shared, personal)
	if len(hits) != 2 || hits[0].Key != "a.md" || hits[0].Layer != 1 || hits[1].Key != "b.md" || hits[1].Layer != 0 {
		t.Errorf("hits = %+v", hits)
	}
	if got := find("password", shared, personal); len(got) != 0 {
		t.Errorf("the hidden copy was found: %+v", got)
	}
	if got := keys(find("password", shared, nil)); !slices.Equal(got, []string{"a.md"}) {
		t.Errorf("without the layer: %v", got)
	}
}

// prose makes text whose word frequencies follow Zipf's law, as real text does.
func prose(random *rand.Rand, vocabulary uint64) func(words int) string {
	zipf := rand.NewZipf(random, 1.1, 20, vocabulary)
	return func(words int) string {
		var text strings.Builder
		for range words {
			fmt.Fprintf(&text, "w%d%s", zipf.Uint64(), []string{" ", " ", " the ", " of ", ".\n"}[random.IntN(5)])
		}
		return text.String()
	}
}

func TestResultsDependOnContentAlone(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		write := prose(random, []uint64{5, 200, 1 << 20}[seed%3])
		var churned search.Index
		documents := map[string]string{}
		for step := range 1500 {
			name := fmt.Sprintf("%d.md", random.IntN(200))
			if random.IntN(4) == 0 {
				delete(documents, name)
				churned.Delete(name)
			} else {
				documents[name] = write(random.IntN(4)*random.IntN(100)) + []string{"", "\n# w1_w2\nw3"}[random.IntN(2)]
				churned.Put(name, search.Markdown(name, documents[name])...)
			}
			if step%300 != 299 {
				continue
			}
			fresh := indexOf(documents)
			shared, personal := maps.Clone(documents), maps.Clone(documents)
			maps.DeleteFunc(shared, func(name, _ string) bool { return len(name)%2 == 0 })
			maps.DeleteFunc(personal, func(name, _ string) bool { return len(name)%2 == 1 })
			layers := []*search.Index{indexOf(shared), indexOf(personal)}
			for words := 1; words < 12; words++ {
				query := write(words)
				want := find(query, fresh)
				if got := find(query, &churned); !slices.Equal(got, want) {
					t.Fatalf("seed %d, %q: after many writes\n%v\nwant\n%v", seed, query, got, want)
				}
				got := find(query, layers...)
				for i := range got {
					got[i].Layer = 0
				}
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, %q: in two layers\n%v\nwant\n%v", seed, query, got, want)
				}
			}
		}
	}
}

func TestBestHitsSurviveACrowd(t *testing.T) {
	documents, want := map[string]string{}, make([]string, search.MaxHits)
	for i, padding := range rand.New(rand.NewPCG(1, 0)).Perm(300) {
		name := fmt.Sprintf("%d.md", i)
		documents[name] = "needle" + strings.Repeat(" hay", padding)
		if padding < len(want) {
			want[padding] = name
		}
	}
	if got := keys(find("needle", indexOf(documents))); !slices.Equal(got, want) {
		t.Errorf("found %v, want the shortest first: %v", got, want)
	}
}

func TestTiesGoByKeyUnderEveryLimit(t *testing.T) {
	var ix search.Index
	want := make([]string, 200)
	for _, i := range rand.New(rand.NewPCG(1, 0)).Perm(len(want)) {
		want[i] = fmt.Sprintf("%03d", i)
		ix.Put(want[i], search.Passage{Fields: []search.Field{{Text: "needle" + strings.Repeat(" hay", i/35)}}})
	}
	for limit := range search.MaxHits + 1 {
		if got := keys(search.Search(search.Query{Text: "needle", Limit: limit}, &ix)); !slices.Equal(got, want[:limit]) {
			t.Errorf("the best %d are %v", limit, got)
		}
	}
}

func TestWordOrderCounts(t *testing.T) {
	for _, test := range []struct{ query, apart, together string }{
		{"zebra key rotation", "key blue rotation", "blue key rotation"},
		{"rotation of the key zebra", "key rotation", "rotation key"},
		{"bora bora zebra", "bora blue bora", "blue bora bora"},
		{"the office", "office the", "the office"},
	} {
		got := keys(find(test.query, indexOf(map[string]string{"1.md": test.apart, "2.md": test.together})))
		if !slices.Equal(got, []string{"2.md", "1.md"}) {
			t.Errorf("%q found %v, want %q first", test.query, got, test.together)
		}
	}
}

func TestFeedbackFavoursTheTopicOfTheBestHit(t *testing.T) {
	documents := map[string]string{
		"best.md":    "restore nightly backup snapshot volume",
		"related.md": "backup snapshot volume",
	}
	for i := range 12 {
		documents[fmt.Sprintf("%d.md", i)] = fmt.Sprintf("backup singer%d", i)
	}
	got := keys(find("restore nightly backup quickly", indexOf(documents)))
	if !slices.Equal(got[:2], []string{"best.md", "related.md"}) {
		t.Errorf("found %v", got)
	}
}

func TestRewritingDoesNotGrowTheIndex(t *testing.T) {
	var ix search.Index
	var early int
	for i := range 5000 {
		ix.Put(fmt.Sprint(i%20), search.Markdown("note", fmt.Sprintf("revision r%d of the note", i))...)
		if i == 100 {
			early = ix.Size()
		}
	}
	if ix.Len() != 20 || ix.Size() > 2*early {
		t.Errorf("%d documents in %d bytes, from %d", ix.Len(), ix.Size(), early)
	}
}

func BenchmarkIndex(b *testing.B) {
	write := prose(rand.New(rand.NewPCG(1, 0)), 100_000)
	documents := map[string]string{}
	for i := range 30_000 {
		documents[fmt.Sprintf("notes/%d.md", i)] = "# " + write(4) + "\n" + write(140)
	}
	ix := indexOf(documents)
	b.Run("build", func(b *testing.B) {
		for b.Loop() {
			indexOf(documents)
		}
		b.ReportMetric(float64(ix.Size())/1e6, "MB")
	})
	b.Run("search", func(b *testing.B) {
		var questions []string
		for range 500 {
			questions = append(questions, write(10))
		}
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			search.Search(search.Query{Text: questions[i%len(questions)], Limit: 6}, ix)
		}
	})
	b.Run("rewrite", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			name := fmt.Sprintf("notes/%d.md", i%len(documents))
			ix.Put(name, search.Markdown(name, documents[name])...)
		}
	})
}
