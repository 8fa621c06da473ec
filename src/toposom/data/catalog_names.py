"""File names of the published sets that follow no rule, by folder."""

# Each ends in .jpg.
ANIMACY_SIZE = {
    "Big-Animate": (
        "0.54_hoofed-okapi, 0.56_hoofed-gemsbok1, 0.61_gorilla1, 0.63_hoofed-ibex, "
        "0.64_orangutan, 0.67_hoofed-misc1, 0.69_cat-tiger1, 0.76_hoofed-lechwe, "
        "0.78_hoofed-lechwe1, 0.80_camel, 0.84_hoofed-sableantelope, 0.85_hoofed-damagazelle, "
        "0.88_bear-brownbear1, 0.89_cat-tigerwhite, 0.89_llama-alpaca, 0.94_cow-waterbuffalo, "
        "0.96_hoofed-moose1, 0.97_hoofed-barbarysheep, 0.99_kangaroo, 1.00_hoofed-zebra, "
        "1.02_water-sealion1, 1.03_giraffe, 1.03_gorilla, 1.03_hoofed-nyala1, 1.04_cat-cougar1, "
        "1.04_cow-hornedcow, 1.05_cow-waterbuffalo1, 1.05_hoofed-saiga1, 1.06_elephant1, "
        "1.07_elephant-asian, 1.07_hoofed-chamois1, 1.08_water-dolphin, 1.10_hoofed-reindeer, "
        "1.13_hoofed-mountaingoat1, 1.15_hoofed-kulan, 1.17_hoofed-eland, 1.18_ostrich, "
        "1.22_bear-panda, 1.22_water-sealion, 1.24_bear-blackbear, 1.25_cow-bull, "
        "1.26_hoofed-koudou, 1.26_hoofed-wildebeest, 1.28_cow1, 1.31_hoofed-bongo, "
        "1.33_cat-panther, 1.36_hoofed-agnu, 1.36_horse, 1.37_buffalo, 1.37_yak, "
        "1.51_hoofed-misc, 1.70_hippo, 1.70_water-manatee, 1.78_bear-polarbear, 1.80_rhino, "
        "1.94_water-whale, 1.95_water-walrus1, 1.98_water-shark-hammerhead, 2.07_water-crocodile, "
        "2.11_cat-lion1"
    ),
    "Big-Inanimate": (
        "0.42_703204_sk_lg, 0.47_telephonebooth, 0.49_ladder, 0.53_mailbox, 0.56_Acabinetwith2, "
        "0.56_refridgerator, 0.58_AARCH, 0.58_sodamachine, 0.61_popcornmachine, "
        "0.64_5.8_obj_3444, 0.64_Horizon_EX44_Elliptical, 0.64_easel, 0.64_vendingmachine, "
        "0.65_5.6_obj_3688, 0.67_6.4_obj_0146, 0.67_WM2032HS_angled, 0.68_deskchair, "
        "0.69_bookcase, 0.70_shoppingcart, 0.71_D_dryer, 0.74_Stroller, 0.75_AANTCHAIR, "
        "0.76_Acabinet49, 0.77_Abarrel30, 0.77_oven, 0.79_Acanoe19, 0.80_5.8_obj_3128, "
        "0.82_D_bathtub, 0.86_300px-Barnevogn2, 0.88_garbagecan, 0.89_Acabinet48, "
        "0.91_uprightpiano, 0.94_AARMCHA25, 0.99_dishwasher, 1.00_wheelchair, 1.01_6.2_obj_2769, "
        "1.01_Adressertabl3, 1.02_043033538966, 1.04_treadmill, 1.05_crib, 1.06_Abike, "
        "1.07_Agrandpiano13, 1.11_bunkbed, 1.16_0-teak_tf53er, 1.19_grill, 1.23_E_tank, "
        "1.23_tent, 1.30_ASHADES3, 1.33_fooseballtable, 1.39_jetski, 1.54_pingpongtable, 1.56_40, "
        "1.57_drumset, 1.59_picnictable, 1.60_firetruck, 1.63_5.8_obj_1847, 1.74_van, "
        "1.78_schoolbus, 1.92_wheelbarrow, 2.07_couch"
    ),
    "Small-Animate": (
        "0.44_prariedog, 0.45_bird-cardinal, 0.46_bird-parrot2, 0.56_bird-finch, 0.58_rooster, "
        "0.62_bird-hawk1, 0.63_bird-hummingbird, 0.64_insect1, 0.67_bird-pigeon, "
        "0.67_dog-chihuahua, 0.72_owl2, 0.83_mouse, 0.87_rat, 0.90_bunny2, 0.92_seahorse, "
        "0.93_bird-quail, 0.93_insect-beetle, 0.96_lemur2, 1.00_bat, 1.04_bird-misc, "
        "1.05_squirrel, 1.14_armadillo, 1.14_bird-seagull, 1.15_kitty2, 1.19_bunny, 1.19_insect3, "
        "1.21_chick, 1.22_duck, 1.25_gerbil, 1.25_lobster, 1.27_insect-ladybug, 1.28_crab2, "
        "1.31_insect-ant, 1.33_fish-goldfish, 1.37_insect-butterfly, 1.38_hamster, 1.40_chicken, "
        "1.43_insect-moth, 1.44_frog2, 1.44_insect-butterfly9, 1.45_bird-roadrunner, 1.46_duck1, "
        "1.56_bird-canary, 1.58_chipmunk, 1.58_insect-cricket, 1.59_frog1, 1.59_hedgehog, "
        "1.60_chinchilla1, 1.62_gerbil1, 1.65_shrimp, 1.71_duck2, 1.76_guineapig, 1.78_lizard1, "
        "1.79_mole, 1.84_snail, 1.87_insect-bee, 1.92_fish-angelfish, 2.29_ferret, 2.40_snake, "
        "2.65_turtle"
    ),
    "Small-Inanimate": (
        "0.50_pepper01, 0.55_AMAGNGLA3, 0.55_lightbulb, 0.57_Ahandheldbel2, 0.59_Afingeraccess, "
        "0.60_Acombination8, 0.65_ignitionkey01, 0.74_ringbox03, 0.75_Abinoculars5, "
        "0.78_Aheadphones, 0.80_corkscrew02, 0.82_AANTICUP4, 0.86_Acompas19, 0.93_Aductta15, "
        "0.96_Athimble2, 0.98_ADISCMAN, 0.98_Arollofstrin2, 0.99_ASCOTAPE, 0.99_perfume, "
        "1.00_Atennisball2, 1.01_ASOCCBALL, 1.01_funnel, 1.01_pinecone02, 1.05_B_coffee, "
        "1.07_B_stapler, 1.07_changepurse03, 1.17_Aashtray67, 1.20_Aantiquehat4, 1.23_pacifier, "
        "1.26_ABADBIRDY, 1.26_B_makeupbag, 1.29_ASERVICEB, 1.36_Adayplanner, 1.37_Askigoggles10, "
        "1.40_Abicycleshoe, 1.44_ACUPSAU43, 1.45_A70ssunglass3, 1.45_Afloppydisk6, "
        "1.45_dustpan02, 1.46_computer mouse, 1.47_Abrush46, 1.47_Arubberworksh, 1.48_wristwatch, "
        "1.49_Acalculator21, 1.50_Aflashlight3, 1.50_Aspoolofthre6, 1.54_Aboxoftissue5, "
        "1.55_Acalculator12, 1.55_Acreamer35, 1.61_bait04, 1.70_Asandal7, 1.73_Atrowel37, "
        "1.84_harmonica, 1.88_Ablackhat2, 1.95_Amitten6, 1.95_sponge, 1.96_Acoathanger4, "
        "2.02_Afan60, 2.11_socks01, 2.38_scissors01"
    ),
}

# The source of each original and its texform, then the position number in the texform's name.
TEXFORMS = {
    "BigAnimals/Class1-Lowest": (
        "0.56_hoofed-gemsbok1:1, 0.85_hoofed-damagazelle:2, 1.08_water-dolphin:1, 1.37_buffalo:2, "
        "1.95_water-walrus1:1"
    ),
    "BigAnimals/Class2-Low": (
        "0.54_hoofed-okapi:1, 0.61_gorilla1:2, 0.67_hoofed-misc1:2, 0.88_bear-brownbear1:1, "
        "1.25_cow-bull:2"
    ),
    "BigAnimals/Class3-MedLow": (
        "0.63_hoofed-ibex:1, 0.64_orangutan:1, 1.18_ostrich:2, 1.22_water-sealion:2, "
        "1.33_cat-panther:2"
    ),
    "BigAnimals/Class4-MedHigh": (
        "0.80_camel:1, 1.05_cow-waterbuffalo1:2, 1.13_hoofed-mountaingoat1:2, 1.36_hoofed-agnu:2, "
        "1.36_horse:2"
    ),
    "BigAnimals/Class5-High": (
        "0.76_hoofed-lechwe:1, 1.02_water-sealion1:1, 1.03_gorilla:1, 1.22_bear-panda:2, "
        "1.24_bear-blackbear:2"
    ),
    "BigAnimals/Class6-Highest": (
        "0.96_hoofed-moose1:1, 0.97_hoofed-barbarysheep:1, 1.05_hoofed-saiga1:1, "
        "1.31_hoofed-bongo:1, 1.80_rhino:2"
    ),
    "BigObjects/Class1-Lowest": (
        "0.49_ladder:1, 0.79_Acanoe19:1, 0.86_300px-Barnevogn2:2, 1.00_wheelchair-Recovered:1, "
        "1.92_wheelbarrow:1"
    ),
    "BigObjects/Class2-Low": (
        "0.53_mailbox:2, 0.64_Horizon_EX44_Elliptical:1, 0.80_5.8_obj_3128:1, 1.04_treadmill:1, "
        "1.59_picnictable:2"
    ),
    "BigObjects/Class3-MedLow": (
        "0.47_telephonebooth:1, 0.61_popcornmachine:1, 0.64_5.8_obj_3444:1, 1.07_Agrandpiano13:2, "
        "1.63_5.8_obj_1847:1"
    ),
    "BigObjects/Class4-MedHigh": (
        "0.56_Acabinetwith2:2, 0.58_AARCH:1, 0.74_Stroller:2, 0.88_garbagecan:1, 1.06_Abike:1"
    ),
    "BigObjects/Class5-High": (
        "0.58_sodamachine:2, 0.67_6.4_obj_0146:2, 0.91_uprightpiano:1, 1.19_grill:1, "
        "1.54_pingpongtable:2"
    ),
    "BigObjects/Class6-Highest": (
        "0.65_5.6_obj_3688:1, 1.01_6.2_obj_2769_2:1, 1.30_ASHADES3:2, 1.33_fooseballtable:1, "
        "1.60_firetruck copy:1"
    ),
    "SmallAnimals/Class1-Lowest": (
        "0.92_seahorse:1, 0.93_insect-beetle:1, 1.14_armadillo:1, 1.25_gerbil:2, 1.44_frog:1"
    ),
    "SmallAnimals/Class2-Low": (
        "1.21_chick:1, 1.25_lobster:1, 1.28_crab2:1, 1.33_fish-goldfish:2, 1.58_chipmunk:1"
    ),
    "SmallAnimals/Class3-MedLow": (
        "0.58_rooster:2, 1.04_bird-misc:1, 1.22_duck:2, 1.40_chicken:1, 1.59_frog1:1"
    ),
    "SmallAnimals/Class4-MedHigh": (
        "0.83_mouse:2, 1.19_bunny:1, 1.27_insect-ladybug:2, 1.31_insect-ant:1, 1.43_insect-moth:2"
    ),
    "SmallAnimals/Class5-High": (
        "0.44_prariedog:2, 0.87_rat:1, 0.90_bunny2:1, 0.93_bird-quail:1, 1.59_hedgehog:2"
    ),
    "SmallAnimals/Class6-Highest": (
        "0.45_bird-cardinal:2, 0.64_insect1:2, 0.96_lemur2:2, 1.14_bird-seagull:1, 1.19_insect3:2"
    ),
    "SmallObjects/Class1-Lowest": (
        "0.78_Aheadphones:1, 1.23_pacifier:2, 1.44_ACUPSAU43:2, 1.61_bait04:1, 1.70_Asandal7:1"
    ),
    "SmallObjects/Class2-Low": (
        "0.59_Afingeraccess:1, 0.65_ignitionkey01:1, 0.75_Abinoculars5:1, 0.98_Arollofstrin2:1, "
        "1.29_ASERVICEB:2"
    ),
    "SmallObjects/Class3-MedLow": (
        "0.93_Aductta15:1, 1.07_B_stapler:1, 1.26_B_makeupbag:1, 1.48_wristwatch:1, "
        "1.55_Acreamer35:2"
    ),
    "SmallObjects/Class4-MedHigh": (
        "0.50_pepper01:2, 0.60_Acombination8:1, 0.86_Acompas19:1, 1.26_ABADBIRDY:2, "
        "1.49_Acalculator21:1"
    ),
    "SmallObjects/Class5-High": (
        "0.55_lightbulb:1, 0.80_corkscrew02:2, 1.07_changepurse03:2, 1.45_dustpan02:1, "
        "1.50_Aflashlight3:1"
    ),
    "SmallObjects/Class6-Highest": (
        "0.55_AMAGNGLA3:2, 0.74_ringbox03:1, 1.01_funnel:2, 1.45_Afloppydisk6:1, "
        "1.46_computer mouse:1"
    ),
}
