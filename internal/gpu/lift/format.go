package lift

func formatMeanings() table { return nil }
