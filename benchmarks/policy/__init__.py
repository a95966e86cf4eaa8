"""Does cleaning or weighting demonstrations with egotsr give a better policy?"""
