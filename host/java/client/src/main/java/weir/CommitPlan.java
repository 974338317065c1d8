package weir;

import java.util.List;
import java.util.Optional;

/** How a commit that Weir has passed is to be made. */
public final class CommitPlan {
    private final List<Long> batches;
    private final String warning;

    CommitPlan(List<Long> batches, String warning) {
        this.batches = List.copyOf(batches);
        this.warning = warning;
    }

    /**
     * Returns the batches to commit, in order.
     *
     * @return the number of items in each: one batch with all of them, unless Weir split the commit
     */
    public List<Long> batches() {
        return batches;
    }

    /**
     * Returns what an operator should hear about.
     *
     * @return the policy's warning, if the commit is near a limit
     */
    public Optional<String> warning() {
        return Optional.ofNullable(warning);
    }
}
