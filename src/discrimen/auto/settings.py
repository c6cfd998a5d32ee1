"""Every tuned constant of the automatic model, with its reason. Gains are in summed held-out log loss."""

import math

# How many rows each step sees. These bound time and memory, and more would gain little.
SAMPLED_ROWS = 50_000
SAMPLED_CELLS = 4_000_000
JUDGED_ROWS = 6_000  # drawn evenly from the classes, to judge every choice
JUDGED_SCORES = 300_000  # judged rows × classes
FEWEST_JUDGED = 100  # rows, however many classes there are
QUICK_ROWS = 2_000  # for a first look at many candidates
PROBE_ROWS = 64  # which show how much each column matters
FEWEST_PROBE_ROWS = 8
POWER_CELLS = 200_000  # rows × columns, to choose the exponents of a power transform

# Privacy: a model keeps nothing of fewer cases than this, but for a class's own summaries.
FEWEST_SHARING = 5

# Screening.
FEWEST_CODES = 8  # levels, for a column to be an identifier,
CODES_PER_ROW = 0.8  # and so many for each row
UNEVEN_SIZES = 2.0  # variance over squared mean. People's numbers of rows vary less, and breeds' more.
FAR_CLASS_SHARE = (0.45, 0.95)  # of a class, for a far tail to be where it lies; the latter if a value recurs
MARGIN_ROWS = 8  # A range's margin is half its span, and this ÷ rows of it more.
STEPS_PER_DEVIATION = 4  # of the grid to which stored ranges are rounded
LEAK_CELLS = 500_000  # that are searched for a leak, which bounds the time
FEWEST_LEAK_ROWS = 200  # however wide the table is
MOST_LEAK_REPEATS = 5  # of a row of counts, in that search
WIDE_GAP = 0.3  # of a column's span. Only past such a gap can a value be a slip or a sentinel.
NEARLY_UNIQUE = 0.99  # levels for each row, past which a column of very many is not counted
EMPTY_BY_CHANCE = 0.01  # If it is less likely than this, a class lacks a column for a reason.
FEWER_CHANGES = 3  # times fewer than by chance, for the class to run in blocks along a column's values
FEWEST_GROUPS = 20  # for each to be one case, as people are. Fewer are sites or batches.
FEW_LEVELS = 20  # A column of so few keeps them all, however rare.
FEWEST_NUMBERED = 20  # rows, for whole numbers that never repeat to be any surprise
SHORTEST_BLOCK = 5  # of numbers that were issued to one class
FALSE_ALARMS = 1e-7  # the share of ordinary new rows that may be called far from the training range
MOST_LEVELS = 50_000  # of one column. Past this the commonest are kept, which bounds memory and the file.
SURPRISE = 10.0  # A pattern counts once the log of its chance of being an accident is below minus this.
FEWEST_VALUES = 10  # for each class, in a mostly empty column; fewer could only mislead
FEWEST_REPEATS = 3  # of a far value, to make it a sentinel and not a slip
VARIED = 20  # values. Among so many, one that repeats is a sentinel past a void of a single span.
LONGEST_SIDE = 30  # how far the long side of a skewed column may grow before a value there is far
LEAK_ERROR = 0.02  # a column that alone misclassifies fewer rows than this may give the label away
LEAK_LEAD = 6  # and does if guessing, and the other columns, make this many times its errors

# Stacking.
LEAST_GAIN = 2.0  # for a learner to be kept. One useless weight gains this by luck about once in forty fits.
STACK_PENALTY = 2.0  # draws weights to their usual values and offsets to 0, which steadies small tables
LEAST_WEIGHT = 0.005  # A member with less is not worth scoring.
MOST_CLASSES = 100  # for offsets and flexible learners, whose cost grows with the classes
FEWEST_FLEXIBLE_CASES = 100  # for trees, and for a kernel to weigh its coordinates
CALIBRATED_COLUMNS = 6  # the most needed ones, each of which gets weights for the rows that lack it
CALIBRATION_ROWS = 600  # Few will do, since most targets are probabilities. Half as many lose 1%.
CALIBRATION_PENALTY = 0.1  # on the offsets: slight, since they are what keeps the class shares right

# Smoothing towards the priors, the one correction for the optimism of choices made on held-out rows.
FEW_ROWS_PER_CLASS = 8  # With this many, the rule of succession counts half, and soon after for nothing.
ODDS_OF_NO_SIGNAL = 6  # which the best of many candidates must overcome, since it beats the priors by luck
FEWEST_TO_DISBELIEVE = 16  # rows. Fewer could hardly overcome those odds, whatever the signal.
LEAST_SMOOTHING = 1e-3  # Less is left out.

# Gaussians.
POOLINGS = (1.0, 0.8, 0.2, 0.0)  # A coarser grid, here or on the next line, loses over 0.5%.
SHRINKAGES = (0.75, 0.25, 0.03, 1e-3, 1e-5)
SAFE_SHRINKAGE = 0.03  # Lighter ones need two degrees of freedom for each feature, or they fit noise.
DEGREES_OF_FREEDOM = (4.0, 16.0, math.inf)  # heavy tails, slightly heavy ones, and normal
FINALISTS = 4  # covariances that are judged again, on all the judged rows
MOST_MEMBERS = 8  # of the average. Half as many would lose 3% with five rows for each class.
LEAST_MEMBER = 0.01  # of the members' weight
MOST_INFLATION = 30  # median deviations in a column's scale, or the least shrinkage would swamp ordinary rows
IMPUTER_SHRINKAGE = (16, 100)  # made-up rows for each p²/n: of the diagonal, and of the pooled covariance
COVARIANCE_CELLS = 2_000_000  # Past this, classes get a covariance each only with the rows to fill it.

# Frequencies: made-up rows for each code, added to each class and spread over the codes as all rows are.
SMOOTHING = 4.0

# Kernel ridge.
FEWEST_KERNEL_CASES = 20  # With fewer, any gain would be luck.
PILOT_ROWS = 1_200  # for the search, which fits many times
KERNEL_ROWS = 20_000  # which bounds its time
LEAST_SHARE = 0.003  # of its loss, which it must gain besides. Less would not repay the time to score it.
LANDMARKS = (200, 500, 1_600)  # of the pilot, of the fit, and of a second fit after a large gain
LANDMARK_CELLS = 400_000  # landmarks × coordinates
LARGE_GAIN = 0.04  # as a share of the loss. After less, more landmarks would not repay their time.
SCORE_LIMIT = 4.0  # in standard deviations, which a coordinate nears but never reaches
BANDWIDTHS = (0.5, 2.0)  # as multiples of the usual distance between two rows. One alone loses 2%.
FIRST_PENALTY = 0.3  # where the search for the ridge penalty starts,
PENALTY_STEP = 5.0  # and the factor by which it moves
# For coordinates to get weights of their own: with a clear signal, and without.
CASES_PER_WEIGHT = (0.2, 10.0)
LEAST_IMPORTANCE = 0.1  # of the mean, so that no coordinate is dropped

# Free text is a column of many values, of which enough are seen once or are as long as sentences.
FEWEST_TEXTS = 50
SHARE_SEEN_ONCE = 0.1  # of the rows, which is about the share of new rows whose level would be unseen
WORDS_IN_A_SENTENCE = 5
MOST_LETTERS = 3_000_000  # of a column's texts in a fit, which bounds time and memory
MOST_WORD_SCORES = 1_000_000  # rows × classes, likewise
MOST_TERM_CELLS = 200_000  # terms × classes, which bounds the file
MOST_DESCENT_STEPS = 150  # which bounds the time
WORD_PATIENCE = 3  # steps of descent without progress

# Trees.
TREE_ROWS = 200_000  # This and the next bound time and memory.
TREE_CELLS = 6_000_000  # rows × (columns + classes)
TREE_FOLDS = 3  # of the five, in a table too large for every row to be judged
MOST_TREES = 1_500  # in a fold's fit, which bounds time and the file
RATE = 0.1  # in a fold's fit of two classes
N_LEAVES = 32  # as is usual in boosting
LEAF_PENALTY = 30.0  # made-up average rows in each leaf, which want no step
LONGEST_STEP = 2.0  # in log odds. The first Newton steps of a rare class would overshoot.
OFFERED_SHARE = 0.7  # of the inputs, for each tree to choose among,
MOST_OFFERED_INPUTS = 64  # and the most, which bounds the time in a wide table
ROUNDS_PER_CHECK = 5
PATIENCE = 15  # Boosting stops after so many rounds, or a quarter more if that is longer,
LEAST_PROGRESS = 5e-4  # in which the held-out loss has not fallen by this share.
EDGES_PER_GAP = 30  # One edge in so many goes in a wide gap between values, and the rest at quantiles.
FOLLOWS_TIME = 0.95  # A column so correlated with the time gets only a few edges. Trees then follow a drift,
TIME_EDGES = 3  # and do not take the last days for the whole future.
BLANKED_SHARE = 0.25  # of the rows, which each fit sees again without a column

# Categories, as the trees see them.
MOST_INDICATORS = 4  # A category of more levels is encoded by its classes.
MOST_DAYS = 20_000  # for the day of a date to be a category
ENCODING_FOLDS = 10  # so many that training rows get nearly the numbers that new rows will
ENCODING_SMOOTHINGS = (2.0, 8.0, 32.0, 128.0)  # made-up rows for each code
ENCODING_EDGES = 31  # shared among the classes of one encoding. With more, trees learn the folds' noise.
MOST_ENCODED_CLASSES = 10  # the commonest. This and the next bound the number of inputs.
MOST_PAIRED = 8  # the best categories, whose pairs are tried, and the most pairs that are kept
MOST_PAIR_CELLS = 150_000  # codes × classes, which bounds the file
