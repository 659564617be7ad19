package search

import "strings"

// stopWords are the function words of English, and the pieces of contractions split at the apostrophe.
var stopWords = setOf(`
	a an the this that these those each every either neither some any all both few more most much many
	other another such same own no nor not only
	i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
	she her hers herself it its itself they them their theirs themselves
	anyone anybody anything someone somebody something
	what which who whom whose when where why how whether
	am is are was were be been being have has had having do does did doing done
	can cannot could may might must shall should will would
	about above after against among at before below between by down during for from in into of off on onto
	out over through to under until up upon with within without
	and or but if because as while although though so than then thus also again once here there
	too very just please
	s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn couldn shouldn wouldn
`)

func setOf(list string) map[string]bool {
	set := map[string]bool{}
	for item := range strings.FieldsSeq(list) {
		set[item] = true
	}
	return set
}
