package projector

// The codes of bad records, which come as an *avroid.RecordError.
const (
	CodeUnframed       = "record.unframed"
	CodeUnknownSchema  = "record.unknown_schema"
	CodeUnusableSchema = "record.unusable_schema"
)

// The codes of blocked schemas, which come as a *resolver.BlockedError.
const (
	CodeRegistryRefused = "registry.refused"
	CodeUnprojectable   = "schema_evolution.unprojectable"
	CodeUnplanned       = "replay.unplanned_column"
)
