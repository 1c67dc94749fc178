"""Finding a text's argumentative units: the taggers of "Is It Worth the Attention?", and better ones."""
